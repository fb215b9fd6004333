// A replay: a plan for fixed sizes as a few kinds of step, each plain data, which run on the simd
// back end's loops. The words are a Header, its inputs' and outputs' Ports, and then the steps,
// each after a StepHeader. How the work is cut for caches and threads is left to loading.
#pragma once

#include <array>

#include "kernels/microkernels/indirection.h"
#include "kernels/replay/coder.h"
#include "kernels/simd/direct_convolution.h"
#include "kernels/simd/pool_loop.h"
#include "kernels/simd/reduction_stages.h"

namespace strop::replay {

// Raise it when any record here, or any packing of weights, changes.
inline constexpr int64_t kReplayVersion = 1;

// A place in memory. Space 0 is the arena, the inputs follow it, and then the file's data.
struct Ref {
  static constexpr int64_t kArena = 0;

  explicit operator bool() const { return space >= 0; }
  Ref operator+(int64_t bytes) const { return {space, offset + bytes}; }
  bool operator==(const Ref&) const = default;
  void Describe(Coder& coder);

  int64_t space = -1;
  int64_t offset = 0;
};

struct Header {
  void Describe(Coder& coder);

  int64_t version = kReplayVersion;
  int64_t arena_bytes = 0;
  int64_t input_count = 0;
  int64_t output_count = 0;
  // The last inputs and outputs are variables, which callers do not see.
  int64_t visible_inputs = 0;
  int64_t visible_outputs = 0;
  int64_t step_count = 0;
  bool gains_from_threads = false;
};

struct Port {
  void Describe(Coder& coder);
  int64_t byte_size() const;

  DataType type = DataType::kF32;
  FixedDims dims;
  // Where an output lies in the arena, or a variable's first value in the data.
  Ref place;
  // For a variable: the output that it becomes after a run, or -1.
  int64_t next_value = -1;
};

enum class StepKind : uint8_t {
  kConvolution,
  kDepthwise,
  kWinograd,
  kPool,
  kCopy,
  kGather,
  kBlend,
  kMap,
  kRows,
  kSlices
};

struct StepHeader {
  void Describe(Coder& coder);

  StepKind kind = StepKind::kCopy;
  bool flushes_subnormals = false;
  // NUL-terminated text that names the node.
  Ref name;
};

using WindowAxes = std::array<WindowAxis, Window::kAxes>;

// What the three kinds of convolution have. The lists are as in simd::Epilogue.
struct Layer {
  void Describe(Coder& coder);
  bool is_float() const { return input_type == DataType::kF32; }

  // Those of the microkernel table that the weights are packed for.
  int64_t lanes = 0;
  DataType input_type = DataType::kF32;
  DataType output_type = DataType::kF32;
  int32_t input_zero_point = 0;
  Ref input;
  Ref weights;
  Ref output;
  Ref bias;
  Ref multipliers;
  Ref slopes;
  Ref residual;
  simd::FloatEpilogue floats{};
  simd::IntegerEpilogue integers{};
};

// Also a matrix product, or one phase of a transposed convolution.
struct ConvolutionStep {
  static constexpr StepKind kKind = StepKind::kConvolution;
  void Describe(Coder& coder);

  Layer layer;
  simd::ConvolutionShape shape;
  // Only what decides the packing.
  simd::DirectOptions options;
};

struct DepthwiseStep {
  static constexpr StepKind kKind = StepKind::kDepthwise;
  void Describe(Coder& coder);

  Layer layer;
  simd::WindowIndirection lines;
  simd::DepthwiseType type = simd::DepthwiseType::kF32;
  bool slides = false;
};

struct WinogradStep {
  static constexpr StepKind kKind = StepKind::kWinograd;
  void Describe(Coder& coder);

  Layer layer;
  simd::WindowIndirection lines;
  int64_t columns = 0;
  int64_t tile = 0;
  // The original weights, for spoiled tiles.
  Ref filters;
};

struct PoolStep {
  static constexpr StepKind kKind = StepKind::kPool;
  void Describe(Coder& coder);

  Ref input;
  Ref output;
  simd::PoolLoop loop;
};

// As in StridedCopy. The ends are those of the element at index 0.
struct CopyStep {
  static constexpr StepKind kKind = StepKind::kCopy;
  using List = FixedVector<int64_t, size_t{2} * kMaxRank>;
  void Describe(Coder& coder);

  Ref source;
  Ref target;
  int64_t element_size = 0;
  List dims;
  List source_strides;
  List target_strides;
};

// Picks `count` slices along the middle axis, whose `inner` is in bytes.
struct GatherStep {
  static constexpr StepKind kKind = StepKind::kGather;
  void Describe(Coder& coder);

  Ref input;
  Ref indices;
  Ref output;
  MiddleAxis shape;
  int64_t count = 0;
  DataType index_type = DataType::kI32;
};

// Linear interpolation of floats along the middle axis, by `count` BlendTaps.
struct BlendStep {
  static constexpr StepKind kKind = StepKind::kBlend;
  void Describe(Coder& coder);

  Ref input;
  Ref taps;
  Ref output;
  MiddleAxis shape;
  int64_t count = 0;
};

// An elementwise microkernel, with one or two inputs that may be broadcast.
struct MapStep {
  static constexpr StepKind kKind = StepKind::kMap;
  enum class Function : uint8_t {
    kArithmetic,
    kTranscendental,
    kActivate,
    kBytesToFloats,
    // The second input of these three is the scale.
    kQuantize,
    kDequantizeBytes,
    kDequantizeInt32,
    kAddBytes,
    kMultiplyBytes,
    // The second input is the table.
    kLookUp
  };
  struct Input {
    Ref place;
    // In elements. The last is 0 or 1.
    FixedDims strides;
    simd::ByteFormat format{};
  };
  void Describe(Coder& coder);

  Function function = Function::kArithmetic;
  FixedDims dims;
  std::array<Input, 2> inputs;
  Ref output;
  simd::Arithmetic arithmetic{};
  simd::Transcendental transcendental{};
  simd::ActivationArgs activation{};
  std::array<float, 2> multipliers{};
  simd::Rounding rounding{};
};

// A function of each contiguous row.
struct RowsStep {
  static constexpr StepKind kKind = StepKind::kRows;
  enum class Function : uint8_t { kSoftmax, kByteSoftmax, kLayerNorm, kRmsNorm };
  void Describe(Coder& coder);

  Function function = Function::kSoftmax;
  Ref input;
  Ref output;
  int64_t rows = 0;
  int64_t length = 0;
  // A normalization's scale and bias, with their steps; or first a byte softmax's table.
  std::array<Ref, 2> lists;
  std::array<int64_t, 2> list_steps{};
  // The epsilon, or the multiplier.
  float number = 0;
  bool is_signed = false;
  simd::Rounding rounding{};
};

// A function of each slice of floats along the middle axis.
struct SlicesStep {
  static constexpr StepKind kKind = StepKind::kSlices;
  // kReduce gives a result for each of SliceBlocks::InPieces.
  enum class Function : uint8_t { kReduce, kRescale, kFindExtreme };
  void Describe(Coder& coder);

  Function function = Function::kReduce;
  Ref input;
  Ref output;
  MiddleAxis shape;
  simd::ReduceKind reduce{};
  simd::Reduction::Ending ending{};
  float terms = 0;
  simd::Rescaling rescaling{};
  bool largest = false;
  bool last = false;
};

// A product of numbers that are not negative, which stops growing far past any tensor's size.
int64_t Product(DimSpan factors);

}  // namespace strop::replay
