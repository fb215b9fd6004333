// The inner loops of the simd back end, as a table of functions per instruction set.
//
// The sources in this folder are compiled once for each instruction set, with its flags. They may
// use no inline function from outside their own namespace and Highway's, not even std::min: the
// linker keeps one copy of such a function, which could be the AVX-512 one. So this header holds
// only plain data. Steps between elements are in bytes where a pointer is to char.
#pragma once

#include <cstddef>
#include <cstdint>

namespace strop::simd {

// In the order of Activation::Kind.
enum class ActivationKind : uint8_t {
  kNone,
  kRelu,
  kClip,
  kLeakyRelu,
  kElu,
  kHardSigmoid,
  kHardSwish,
  kSigmoid,
  kTanh,
  kSilu,
  kGelu,
  kGeluTanh,
};

struct ActivationArgs {
  ActivationKind kind;
  float alpha;
  float beta;
};

// A float result is clamped while still in a register. Any other activation follows that.
struct FloatEpilogue {
  float low;
  float high;
  ActivationArgs activation;
};

// Saturation::Apply, with the zero point taken off both bounds.
struct Rounding {
  float low;
  float high;
  int32_t zero_point;
};

// A byte, read as unsigned, stands for (byte ^ flip) - zero. So signed bytes need no code of their
// own: they have a flip of 128, and 128 added to their zero point.
struct ByteFormat {
  int32_t flip;
  int32_t zero;
};

// Requantization, for outputs of one byte.
struct IntegerEpilogue {
  enum class Kind : uint8_t { kAccumulator, kScaled, kRoundedSum, kScaledSum };
  Kind kind;
  Rounding output;
  // With a sum, `output.zero_point` has had the sum's first zero point taken off.
  float sum_multipliers[2];
  ByteFormat residual;
  Rounding sum_output;
};

// What a convolution or product does with its sums, and where they go.
struct Epilogue {
  // Float or int32, by channel. Like `multipliers`, readable to the end of a whole vector.
  const void* bias;
  const float* multipliers;
  // Null, or addressed like `output`, which it may be.
  const char* residual;
  char* output;
  FloatEpilogue floats;
  const IntegerEpilogue* integers;
};

// Row i starts at i / line_length * line_step + i % line_length * step.
struct RowSteps {
  int64_t step;
  int64_t line_step;
};

// Rows times one panel of packed weights. A word is four bytes of a row: a float, two int16s or
// four bytes. For each word of a row in turn, the panel has one word per column, up to a whole
// vector.
struct GemmBlock {
  const char* input;
  RowSteps input_steps;
  RowSteps output_steps;
  int64_t rows;
  int64_t line_length;
  // A row is made of runs of `segment_k_groups` words, at these offsets from its start.
  const int64_t* segments;
  int64_t segment_count;
  int64_t segment_k_groups;
  const char* weights;
  int64_t columns;
  // The weights that come next, to be fetched from memory meanwhile.
  const char* next_weights;
  int64_t next_bytes;
  Epilogue epilogue;
};

inline constexpr int kMaxSmallN = 4;

struct GemmMicrokernel {
  void (*run)(const GemmBlock& block);
  // The widest panel.
  int max_nr_vectors;
  // Multiplications per lane and cycle, where floats have 1.
  float rate;
};

// The input of one line of a sliding window's output, with channels last.
struct WindowLine {
  // The input lines under the window. A depthwise line has null for those in the padding.
  const char* const* rows;
  int64_t row_count;
  int64_t channels;
  int64_t input_width;
  int64_t kernel;
  int64_t stride;
  int64_t dilation;
  int64_t pad;
  // The output pixels to compute. Output pointers are to the line's pixel 0.
  int64_t begin;
  int64_t end;
};

// Needs at least a vector of channels. Bytes are multiplied as floats, which is exact.
struct DepthwiseLine {
  WindowLine window;
  // [row][tap][channel].
  const float* weights;
  // What lies outside an input of bytes.
  float padding;
  Epilogue epilogue;
};

struct AverageArgs {
  ByteFormat input;
  float multiplier;
  Rounding output;
  // The divisor is `rows` times the taps in -pad_begin..input_width + pad_end.
  int64_t rows;
  int64_t pad_begin;
  int64_t pad_end;
};

// Winograd's F(m x m, 3 x 3), on tiles of (m + 2)^2 points. Each point has a matrix of its own.
struct WinogradMicrokernels {
  // `taps` is [9][count]. `count` is a whole number of vectors.
  void (*weights)(const float* taps, int64_t count, float* points, int64_t point_step);
  // `pixels` lists the tile's, in row-major order. Needs at least a vector of channels. False if
  // the tile may have a NaN, an infinity or a large number, which could spoil all of its outputs.
  bool (*input)(const float* const* pixels, int64_t channels, float* points, int64_t point_step);
  void (*output)(const float* points, int64_t point_step, int64_t columns, int64_t height,
                 int64_t width, RowSteps output_steps, const Epilogue& epilogue);
  // For a spoiled tile: one pixel's outputs, summed directly. `filters` is [columns][count].
  void (*direct)(const float* window, const float* filters, int64_t count, int64_t columns,
                 const Epilogue& epilogue);
};

// `step` is 1, or 0 for one value throughout.
struct FloatRun {
  const float* data;
  int64_t step;
};

struct ByteRun {
  const uint8_t* data;
  int64_t step;
  ByteFormat format;
};

// In the order of ChainStep::Op.
enum class Arithmetic : uint8_t {
  kAdd,
  kSub,
  kMul,
  kDiv,
  kMin,
  kMax,
  kPRelu,
  kNeg,
  kAbs,
  kSqrt,
  kReciprocal,
  kExp,
};

// Functions that are too long to be steps of a chain.
enum class Transcendental : uint8_t { kLog, kErf, kSoftplus, kMish, kPow };

// Runs of `length` floats, each of which is worked on as a whole. They are the rows of a dense
// matrix, or else neighbouring columns of one whose rows are `row_step` apart.
struct AxisSlices {
  const float* data;
  int64_t count;
  int64_t length;
  // 0 for rows.
  int64_t row_step;
};

enum class ReduceKind : uint8_t { kSum, kAbsSum, kSquareSum, kProduct, kMax, kMin, kLogSumExp };
enum class Rescaling : uint8_t { kSoftmax, kLogSoftmax, kUnitAbsSum, kUnitLength };

// These let NaN through, and count it as the extreme. Results come one per fiber.
struct ReductionMicrokernels {
  void (*reduce)(ReduceKind reduce, const AxisSlices& x, float* results);
  void (*find_extreme)(bool largest, bool last, const AxisSlices& x, float* places);
  // Three lists, `list_step` apart: the first element, the mean less that, and the sum of squared
  // deviations.
  void (*moments)(const AxisSlices& x, float* lists, int64_t list_step);
  // `y` is laid out like x, and is other memory.
  void (*rescale)(Rescaling rescaling, const AxisSlices& x, float* y);
};

// (x - mean) * factor + bias, with numbers for each row of a matrix, or for each column.
struct Standardization {
  const float* means;
  const float* factors;
  const float* biases;
  bool by_row;
};

// Two places and their weights.
struct BlendTaps {
  int32_t first;
  int32_t second;
  float first_weight;
  float second_weight;
};

// Fourier transforms with one signal in each lane. A point is a vector of real parts and one of
// imaginary parts. `roots` are the pairs of exp(-2 pi i k / n), for the signal's length n.
struct FftMicrokernels {
  // One pass of Stockham's algorithm, whose earlier radices multiply to `stride`. Radices go to 5.
  void (*pass)(int radix, int64_t points, int64_t stride, const float* roots, const float* from,
               float* to);
  // The first `count` bins of a real signal, from the transform of its `points` pairs of samples.
  void (*untangle)(int64_t points, int64_t count, const float* roots, const float* from, float* to);
};

// Elementwise outputs may be the same memory as an input.
struct MicrokernelTable {
  const char* name;
  // Floats per vector.
  int lanes;

  GemmMicrokernel gemm_f32;
  // For up to kMaxSmallN, and segments of at least a vector. For each vector of a segment
  // the weights have one per column; the last ends with the segment, and has zeros where it
  // overlaps the one before. It only clamps: any other activation is left to the caller.
  void (*gemm_small_n)(const GemmBlock& block);
  // Centred int16 inputs and weights.
  GemmMicrokernel gemm_int16;
  // int8 weights, with inputs that are unsigned on x86 and signed on Arm. `run` is null without an
  // instruction that sums four such products exactly.
  GemmMicrokernel gemm_int8;
  bool gemm_int8_is_signed;

  void (*depthwise_floats)(const DepthwiseLine& line);
  void (*depthwise_unsigned)(const DepthwiseLine& line);
  void (*depthwise_signed)(const DepthwiseLine& line);

  WinogradMicrokernels winograd2;
  WinogradMicrokernels winograd4;

  // A window with no tap inside the input gives the type's lowest value.
  void (*max_floats)(const WindowLine& line, char* output);
  void (*max_unsigned)(const WindowLine& line, char* output);
  void (*max_signed)(const WindowLine& line, char* output);
  void (*average_floats)(const WindowLine& line, const AverageArgs& args, char* output);
  void (*average_bytes)(const WindowLine& line, const AverageArgs& args, char* output);

  void (*activate)(const ActivationArgs& activation, const float* x, float* y, int64_t count);
  void (*activate_rows)(const ActivationArgs& activation, char* const* rows, int64_t row_count,
                        int64_t columns);
  // An operator with one input ignores `b`.
  void (*arithmetic)(Arithmetic op, FloatRun a, FloatRun b, float* y, int64_t count);

  // Only the power reads `b`.
  void (*transcendental)(Transcendental function, FloatRun a, FloatRun b, float* y, int64_t count);
  void (*standardize)(const float* x, const Standardization& numbers, float* y, int64_t rows,
                      int64_t columns);
  // A pixel of `y` for each of `count` taps, whose places count pixels of `x`.
  void (*blend_pixels)(const float* x, int64_t channels, const BlendTaps* taps, int64_t count,
                       float* y);

  ReductionMicrokernels reductions;
  FftMicrokernels fourier;

  // y = softmax(scale * x + mask); `mask` may be null.
  void (*softmax)(const float* x, float scale, const float* mask, float* y, int64_t count);
  // Layer norm, or RMS norm unless it `centres`. `bias` may be null.
  void (*normalize)(const float* x, bool centres, float epsilon, FloatRun scale, FloatRun bias,
                    float* y, int64_t count);

  void (*quantize)(const float* x, float scale, const Rounding& output, uint8_t* y, int64_t count);
  void (*dequantize_bytes)(ByteRun x, FloatRun scale, float* y, int64_t count);
  void (*dequantize_int32)(const int32_t* x, FloatRun scale, float* y, int64_t count);
  // QuantizedPair's two functions.
  void (*add_bytes)(ByteRun a, ByteRun b, const float* multipliers, const Rounding& output,
                    uint8_t* y, int64_t count);
  void (*multiply_bytes)(ByteRun a, ByteRun b, const float* multipliers, const Rounding& output,
                         uint8_t* y, int64_t count);
  void (*look_up_bytes)(const uint8_t* table, const uint8_t* x, uint8_t* y, int64_t count);

  // Inputs as the products want them.
  void (*flip_bytes)(const uint8_t* x, uint8_t* y, int64_t count);
  void (*centre_bytes)(const uint8_t* x, ByteFormat format, int16_t* y, int64_t count);
  void (*interleave_floats)(const float* x, int64_t planes, int64_t plane_step, float* y,
                            int64_t count);

  // For measuring the machine. The results only keep the work from being optimized away.
  float (*repeat_multiply_adds)(float factor, int64_t vectors);
  float (*read_through)(const float* data, int64_t count);
};

}  // namespace strop::simd
