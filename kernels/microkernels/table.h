// The microkernel table: the vectorized innermost loops, as one set of function pointers for each
// instruction set. A microkernel runs on one thread, on plain pointers. The simd and onednn back
// ends cut problems into calls of them; the reference never uses them.
//
// The sources in per_isa/ are compiled once for each instruction set, with its flags. They may use
// no inline function from outside their own namespace and Highway's, not even std::min: the linker
// keeps one copy of such a function, which could be the AVX-512 one. So this header and those that
// it includes hold only plain data. Steps are in bytes where a pointer is to char.
#pragma once

#include <cstddef>
#include <cstdint>

#include "kernels/microkernels/attention.h"
#include "kernels/microkernels/blocks.h"
#include "kernels/microkernels/cast.h"
#include "kernels/microkernels/dynamic.h"
#include "kernels/microkernels/elementwise.h"
#include "kernels/microkernels/epilogue.h"
#include "kernels/microkernels/gemm.h"
#include "kernels/microkernels/half.h"
#include "kernels/microkernels/narrow.h"
#include "kernels/microkernels/reductions.h"
#include "kernels/microkernels/sliding_window.h"
#include "kernels/microkernels/winograd_1d.h"

namespace strop::simd {

// FFTs of several signals at once, one in each lane. A point is a vector of real parts followed by
// a vector of imaginary parts. `roots` are the twiddle factors exp(-2 pi i k / n) as (real,
// imaginary) pairs, where n is the signal's length.
struct FftMicrokernels {
  // One pass of Stockham's FFT, of radix 2 to 5. `stride` is the product of the earlier radices.
  void (*pass)(int radix, int64_t points, int64_t stride, const float* roots, const float* from,
               float* to);
  // Finishes a real FFT, whose samples were paired up as `points` complex numbers and transformed.
  // Writes the first `count` bins.
  void (*untangle)(int64_t points, int64_t count, const float* roots, const float* from, float* to);
};

// The output of an elementwise microkernel may be the same memory as an input. In a build from a
// kernel list, the entries that no listed family calls are null.
struct MicrokernelTable {
  const char* name;
  // Floats per vector.
  int lanes;
  // For the cost model: its vectors per second, relative to a wider table's on the same core.
  double speed;

  GemmMicrokernel gemm_f32;
  // A GEMM for a few columns that would leave lanes empty. Each gets several lanes instead, which
  // take consecutive values of k (see SmallNLanes). Segments must be at least that long. The
  // weights are packed as [step of k][column][lane]. A segment's last step is moved back to end
  // with the segment, and is zero where it overlaps the one before. On Arm the epilogue only
  // clamps: any other activation is left to the caller.
  void (*gemm_small_n)(const GemmBlock& block);
  // gemm_f32 for one row and any number of whole panels, of two vectors or more. Null on Arm, whose
  // GEMMs take such blocks themselves.
  void (*gemv_f32)(const GemmBlock& block, int64_t nr_vectors);
  // Inputs and weights are widened to int16, with their zero points subtracted.
  GemmMicrokernel gemm_int16;
  // The same for weights that stay int8, two to a k-group, and are widened as they are loaded.
  void (*gemm_widening)(const GemmBlock& block);
  // int8 weights, with inputs that are uint8 on x86 and int8 on Arm. x86 has one only with VNNI.
  // Arm has none for int16, as this one also takes weights with zero points.
  GemmMicrokernel gemm_int8;
  // GemmBlock::row_sums, for rows of uint8. Null on Arm, which multiplies by a panel of ones.
  void (*sum_rows)(const GemmBlock& block, int32_t* sums);
  // A, B, C and the residual have 16 bits, and the bias is float32.
  GemmMicrokernel gemm_f16;
  GemmMicrokernel gemm_bf16;

  BlockMicrokernels blocks;

  NarrowMicrokernels f16_weights;
  NarrowMicrokernels bf16_weights;

  // By DepthwiseType.
  DepthwiseMicrokernel depthwise[kDepthwiseTypes];

  // F(2x2, 3x3) and F(4x4, 3x3).
  WinogradMicrokernels winograd2;
  WinogradMicrokernels winograd4;
  // Its weights are those of winograd2, rounded.
  WinogradMicrokernels winograd2_f16;
  Winograd1dMicrokernels winograd_1d;

  // Pooling. A max pool's window with no tap inside the input gives the type's lowest value.
  void (*max_floats)(const WindowLine& line, char* output);
  void (*max_unsigned)(const WindowLine& line, char* output);
  void (*max_signed)(const WindowLine& line, char* output);
  void (*average_floats)(const WindowLine& line, const AverageArgs& args, char* output);
  void (*average_bytes)(const WindowLine& line, const AverageArgs& args, char* output);

  void (*activate)(const ActivationArgs& activation, const float* x, float* y, int64_t count);
  // An operator with one input ignores `b`.
  void (*arithmetic)(Arithmetic op, FloatRun a, FloatRun b, float* y, int64_t count);

  // Only kPow reads `b`.
  void (*transcendental)(Transcendental function, FloatRun a, FloatRun b, float* y, int64_t count);
  void (*standardize)(const float* x, const Standardization& numbers, float* y, int64_t rows,
                      int64_t columns);
  // Linear interpolation: pixel i of `y` blends the two pixels of `x` that taps[i] names.
  void (*blend_pixels)(const float* x, int64_t channels, const BlendTaps* taps, int64_t count,
                       float* y);

  ReductionMicrokernels reductions;
  CastMicrokernels cast;
  FftMicrokernels fourier;
  HalfMicrokernels half;
  AttentionMicrokernels attention;
  RotateMicrokernel rotate;
  DynamicMicrokernels dynamic;

  void (*softmax)(const float* x, float* y, int64_t count);
  // Layer normalization of one row if `centres`, and else RMS normalization. `bias` may be null.
  void (*normalize)(const float* x, bool centres, float epsilon, FloatRun scale, FloatRun bias,
                    float* y, int64_t count);

  void (*quantize)(const float* x, float scale, const Rounding& output, uint8_t* y, int64_t count);
  void (*dequantize_bytes)(ByteRun x, FloatRun scale, float* y, int64_t count);
  void (*dequantize_int32)(const int32_t* x, FloatRun scale, float* y, int64_t count);
  // QuantizedAdd and QuantizedMul, as QuantizedPair defines them.
  void (*add_bytes)(ByteRun a, ByteRun b, const float* multipliers, const Rounding& output,
                    uint8_t* y, int64_t count);
  void (*multiply_bytes)(ByteRun a, ByteRun b, const float* multipliers, const Rounding& output,
                         uint8_t* y, int64_t count);
  void (*look_up_bytes)(const uint8_t* table, const uint8_t* x, uint8_t* y, int64_t count);

  // The epilogue alone, for the dense int32 sums of another library's GEMM. Null on Arm.
  void (*requantize_sums)(const int32_t* sums, int64_t rows, int64_t columns,
                          const Epilogue& epilogue);

  // Stage the input of a GEMM: switch between int8 and uint8, widen to int16 without the zero
  // point, or turn planar channels into channels-last.
  void (*flip_bytes)(const uint8_t* x, uint8_t* y, int64_t count);
  void (*centre_bytes)(const uint8_t* x, ByteFormat format, int16_t* y, int64_t count);
  void (*interleave_floats)(const float* x, int64_t planes, int64_t plane_step, float* y,
                            int64_t count);

  // Measure peak arithmetic and bandwidth. The results only keep the work from being optimized
  // away.
  float (*repeat_multiply_adds)(float factor, int64_t vectors);
  float (*read_through)(const float* data, int64_t count);
};

}  // namespace strop::simd
