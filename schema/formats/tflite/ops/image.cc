// Pools, resizing, and moves between an image's space, channels and batch.
#include <algorithm>

#include "schema/formats/tflite/converters.h"
#include "schema/formats/tflite/ops/window.h"
#include "schema/graph/inference.h"
#include "schema/ops/ops.h"
#include "schema/ops/window.h"

namespace strop::tflite {
namespace {

WindowOptions PoolWindow(const Operator& op) {
  const auto& options = op.Options<wire::PoolOptions>();
  return {.padding = options.padding(),
          .strides = {options.stride_h(), options.stride_w()},
          .kernel = {options.window_h(), options.window_w()},
          .activation = options.activation()};
}

template <typename P>
Convert Pool2d(const Op<P>& id) {
  return [&id](Operator& op) -> Converted {
    const WindowOptions window = PoolWindow(op);
    STROP_ASSIGN_OR_RETURN(const WindowParams params, window.ToParams());
    return window.Finish(op, op.Add(id, {op.ChannelsFirst(op.input())}, {.pool = {params}}));
  };
}

// TFLite takes the root of the mean of the squares, and LpPool that of their sum.
Converted L2Pool2d(Operator& op) {
  const WindowOptions window = PoolWindow(op);
  STROP_ASSIGN_OR_RETURN(const WindowParams params, window.ToParams());
  Value* x = op.ChannelsFirst(op.input());
  return window.Finish(op, op.Add(op::kSqrt, {op.Add(op::kAveragePool, {op.Add(op::kMul, {x, x})},
                                                     {.pool = {params}})}));
}

template <typename P>
Value* OnChannelsFirst(Operator& op, const Op<P>& id, const P& params) {
  return op.ChannelsLast(op.Add(id, {op.ChannelsFirst(op.input())}, params));
}

// LRN divides alpha by the window's size, and TFLite does not.
Converted LocalResponseNormalization(Operator& op) {
  const auto& options = op.Options<wire::LrnOptions>();
  const int64_t size = 2 * int64_t{options.radius()} + 1;
  return OnChannelsFirst(op, op::kLRN,
                         {.alpha = options.alpha() * static_cast<float>(size),
                          .beta = options.beta(),
                          .bias = options.bias(),
                          .size = size});
}

Value* ResizeImage(Operator& op, ResizeParams params) {
  params.axes = Dims{2, 3};
  Value* x = op.ChannelsFirst(op.input());
  return op.ChannelsLast(
      op.Add(op::kResize, {x, nullptr, nullptr, op.AsList(op.input(1))}, params));
}

Converted ResizeBilinear(Operator& op) {
  STROP_RETURN_IF_ERROR(op.CheckFloatInput());
  const auto& options = op.Options<wire::BilinearOptions>();
  if (options.align_corners() && options.half_pixel_centers()) {
    return Invalid("align_corners and half_pixel_centers cannot both be set");
  }
  using enum ResizeParams::Coordinates;
  const auto unaligned = options.half_pixel_centers() ? kHalfPixel : kAsymmetric;
  return ResizeImage(
      op, {.mode = ResizeParams::Mode::kLinear,
           .coordinate_transformation_mode = options.align_corners() ? kAlignCorners : unaligned});
}

bool DiffersByPowerOfTwo(const Dim& a, const Dim& b) {
  constexpr int64_t kLargestUsualFactor = 64;
  for (int64_t factor = 1; factor <= kLargestUsualFactor; factor *= 2) {
    if (a * factor == b || b * factor == a) return true;
  }
  return false;
}

// The pixel that each output pixel of an axis copies, by TFLite's own float32 arithmetic.
Value* NearestPixels(Operator& op, const wire::NearestOptions& options, Value* from, Value* to) {
  Value* one = op.Ints({1});
  Value* corner = options.align_corners()
                      ? op.Calculate(op::kMin, {op.Calculate(op::kSub, {to, one}), one})
                      : op.Ints({0});
  const auto span = [&](Value* size) {
    return op.Cast(op.Calculate(op::kSub, {size, corner}), DataType::kF32);
  };
  Value* scale = op.Add(op::kDiv, {span(from), span(to)});
  Value* places = op.Cast(op.Iota(to), DataType::kF32);
  if (options.half_pixel_centers())
    places = op.Add(op::kAdd, {places, op.Scalar(DataType::kF32, 0.5)});
  places = op.Add(op::kMul, {places, scale});
  if (options.align_corners()) {
    // In float32 this sum would itself be rounded.
    places = op.Add(op::kAdd, {op.Cast(places, DataType::kF64), op.Scalar(DataType::kF64, 0.5)});
  }
  return op.Add(op::kMin, {op.Cast(places, DataType::kI64), op.Calculate(op::kSub, {from, one})});
}

// Resize divides by out/in where TFLite multiplies by in/out. Unless both are exact, the two pick
// different pixels at some borders: 14 to 2 reads pixel 6 in one, and 7 in the other.
Converted ResizeNearest(Operator& op) {
  const auto& options = op.Options<wire::NearestOptions>();
  STROP_ASSIGN_OR_RETURN(const int64_t rank, op.Rank());
  STROP_ASSIGN_OR_RETURN(const int64_t size_count, op.ElementCountOf(1, "the new size"));
  const Shape wanted = KnownElements(*op.input(1)).value_or(Shape(2, Dim::Unknown()));
  const auto is_negative = [](const Dim& size) { return size.is_constant() && size.value() < 0; };
  if (rank != 4 || size_count != 2 || std::ranges::any_of(wanted, is_negative)) {
    return Invalid(ToString(op.input()->type), " cannot be resized to ", ToString(wanted));
  }
  Value* x = op.input();
  if (!options.align_corners() && x->type.shape &&
      DiffersByPowerOfTwo((*x->type.shape)[1], wanted[0]) &&
      DiffersByPowerOfTwo((*x->type.shape)[2], wanted[1])) {
    // TFLite's floor((x + 0.5) * scale) is the half-pixel position, rounded with ties up.
    const bool centred = options.half_pixel_centers();
    using enum ResizeParams::Coordinates;
    using enum ResizeParams::Rounding;
    return ResizeImage(op, {.coordinate_transformation_mode = centred ? kHalfPixel : kAsymmetric,
                            .nearest_mode = centred ? kRoundPreferCeil : kFloor});
  }
  Value* sizes = op.AsList(op.input(1));
  for (const int64_t axis : {2, 1}) {
    Value* pixels = NearestPixels(op, options, op.Size(x, axis), op.Pick(sizes, {axis - 1}));
    x = op.Add(op::kGather, {x, pixels}, {.axis = axis});
  }
  return x;
}

Converted DepthToSpace(Operator& op) {
  return OnChannelsFirst(op, op::kDepthToSpace,
                         {.block = {op.Options<wire::DepthToSpaceOptions>().block()}});
}

Converted SpaceToDepth(Operator& op) {
  return OnChannelsFirst(op, op::kSpaceToDepth,
                         {.blocksize = op.Options<wire::SpaceToDepthOptions>().block()});
}

// SPACE_TO_BATCH_ND and its inverse take x, a block size for each of the axes after the first, and
// a pair of margins for each of those axes.
struct BatchBlocks {
  static absl::StatusOr<BatchBlocks> Of(Operator& op) {
    STROP_ASSIGN_OR_RETURN(const int64_t rank, op.Rank());
    STROP_ASSIGN_OR_RETURN(const Dims blocks, op.FixedInts(1, "the block shape"));
    STROP_ASSIGN_OR_RETURN(const int64_t margin_count, op.ElementCountOf(2, "the list of margins"));
    const int64_t count = std::ssize(blocks);
    if (count == 0 || count >= rank || margin_count != 2 * count || std::ranges::min(blocks) < 1 ||
        !CheckDims(op.type(), blocks).ok()) {
      return Invalid("blocks of ", ToString(blocks), " with ", margin_count,
                     " margins do not suit an input of rank ", rank);
    }
    Value* margins = op.AsList(op.input(2));
    // From [batch, row, in block, column, in block, rest...] to
    // [in block, in block, batch, row, column, rest...].
    const int64_t rest = 2 * count + 1;
    return BatchBlocks{
        .blocks = blocks,
        .axes = Steps(1, count + 1),
        .to_batch = Chain({Steps(2, rest, 2), {0}, Steps(1, rest, 2), Steps(rest, rank + count)}),
        .before = op.Pick(margins, Steps(0, margin_count, 2)),
        .after = op.Pick(margins, Steps(1, margin_count, 2)),
        .other_sizes = op.Sizes(op.input(), count + 1)};
  }

  Dims blocks;
  Dims axes;
  Dims to_batch;
  Value* before;
  Value* after;
  Value* other_sizes;
};

Converted SpaceToBatch(Operator& op) {
  STROP_ASSIGN_OR_RETURN(const BatchBlocks cut, BatchBlocks::Of(op));
  Value* x =
      op.Add(op::kPad, {op.input(), op.Join({cut.before, cut.after}), nullptr, op.Ints(cut.axes)});
  Value* grid = op.Calculate(op::kDiv, {op.Pick(op.Sizes(x), cut.axes), op.Ints(cut.blocks)});
  Value* batch = op.Size(x, 0);
  std::vector<Value*> split = {batch};
  for (int64_t i = 0; i < std::ssize(cut.blocks); ++i) {
    split.insert(split.end(), {op.Pick(grid, {i}), op.Ints({cut.blocks[i]})});
  }
  split.push_back(cut.other_sizes);
  x = op.Transpose(op.Reshape(x, op.Join(split)), cut.to_batch);
  batch = op.Calculate(op::kMul, {batch, op.Ints({ElementCount(cut.blocks)})});
  return op.Reshape(x, op.Join({batch, grid, cut.other_sizes}));
}

Converted BatchToSpace(Operator& op) {
  STROP_ASSIGN_OR_RETURN(const BatchBlocks cut, BatchBlocks::Of(op));
  Value* x = op.input();
  Value* blocks = op.Ints(cut.blocks);
  Value* batch = op.Calculate(op::kDiv, {op.Size(x, 0), op.Ints({ElementCount(cut.blocks)})});
  Value* sizes = op.Calculate(op::kMul, {op.Pick(op.Sizes(x), cut.axes), blocks});
  x = op.Transpose(op.Reshape(x, op.Join({blocks, batch, op.Sizes(x, 1)})), Inverse(cut.to_batch));
  x = op.Reshape(x, op.Join({batch, sizes, cut.other_sizes}));
  return op.Add(op::kSlice,
                {x, cut.before, op.Calculate(op::kSub, {sizes, cut.after}), op.Ints(cut.axes)});
}

}  // namespace

Converters ImageConverters() {
  using enum wire::Builtin;
  using enum Takes;
  return {
      {AVERAGE_POOL_2D, 1, Pool2d(op::kAveragePool), kOutputScale},
      {BATCH_TO_SPACE_ND, 3, BatchToSpace, kAnyNumbers},
      {DEPTH_TO_SPACE, 1, DepthToSpace, kAnyNumbers},
      {L2_POOL_2D, 1, L2Pool2d},
      {LOCAL_RESPONSE_NORMALIZATION, 1, LocalResponseNormalization},
      {MAX_POOL_2D, 1, Pool2d(op::kMaxPool), kOutputScale},
      {RESIZE_BILINEAR, 2, ResizeBilinear, kOutputScale},
      {RESIZE_NEAREST_NEIGHBOR, 2, ResizeNearest, kAnyNumbers},
      {SPACE_TO_BATCH_ND, 3, SpaceToBatch, kOutputScale},
      {SPACE_TO_DEPTH, 1, SpaceToDepth, kAnyNumbers},
  };
}

}  // namespace strop::tflite
