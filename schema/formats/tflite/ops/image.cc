// Pools, resizing, and moves between an image's space, channels and batch.
#include <algorithm>

#include "schema/formats/tflite/converters.h"
#include "schema/formats/tflite/ops/window.h"
#include "schema/ops/inference.h"

namespace strop::tflite {
namespace {

WindowOptions PoolWindow(const Operator& op) {
  const auto& options = op.Options<wire::PoolOptions>();
  return {.padding = options.padding(),
          .strides = {options.stride_h(), options.stride_w()},
          .kernel = {options.window_h(), options.window_w()},
          .activation = options.activation()};
}

Convert Pool2d(absl::string_view op_name) {
  return [op_name](Operator& op) -> Converted {
    const WindowOptions window = PoolWindow(op);
    STROP_ASSIGN_OR_RETURN(const Attributes attrs, window.ToAttributes());
    return window.Finish(op, op.Add(op_name, {op.ChannelsFirst(op.input())}, attrs));
  };
}

// The root of the mean square, where LpPool has the sum.
Converted L2Pool2d(Operator& op) {
  const WindowOptions window = PoolWindow(op);
  STROP_ASSIGN_OR_RETURN(const Attributes attrs, window.ToAttributes());
  Value* x = op.ChannelsFirst(op.input());
  return window.Finish(op, op.Add("Sqrt", {op.Add("AveragePool", {op.Add("Mul", {x, x})}, attrs)}));
}

Value* OnChannelsFirst(Operator& op, absl::string_view op_name, Attributes attrs) {
  return op.ChannelsLast(op.Add(op_name, {op.ChannelsFirst(op.input())}, std::move(attrs)));
}

// LRN divides alpha by the window's size, and TFLite does not.
Converted LocalResponseNormalization(Operator& op) {
  const auto& options = op.Options<wire::LrnOptions>();
  const int64_t size = 2 * int64_t{options.radius()} + 1;
  return OnChannelsFirst(op, "LRN",
                         {{"alpha", options.alpha() * static_cast<float>(size)},
                          {"beta", options.beta()},
                          {"bias", options.bias()},
                          {"size", size}});
}

Value* ResizeImage(Operator& op, Attributes attrs) {
  attrs.Set("axes", Dims{2, 3});
  Value* x = op.ChannelsFirst(op.input());
  return op.ChannelsLast(
      op.Add("Resize", {x, nullptr, nullptr, op.AsList(op.input(1))}, std::move(attrs)));
}

Converted ResizeBilinear(Operator& op) {
  STROP_RETURN_IF_ERROR(op.CheckFloatInput());
  const auto& options = op.Options<wire::BilinearOptions>();
  if (options.align_corners() && options.half_pixel_centers()) {
    return Invalid("align_corners and half_pixel_centers cannot both be set");
  }
  const char* unaligned = options.half_pixel_centers() ? "half_pixel" : "asymmetric";
  return ResizeImage(op, {{"coordinate_transformation_mode",
                           options.align_corners() ? "align_corners" : unaligned},
                          {"mode", "linear"}});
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
                      ? op.Calculate("Min", {op.Calculate("Sub", {to, one}), one})
                      : op.Ints({0});
  const auto span = [&](Value* size) {
    return op.Cast(op.Calculate("Sub", {size, corner}), DataType::kF32);
  };
  Value* scale = op.Add("Div", {span(from), span(to)});
  Value* places = op.Cast(op.Iota(to), DataType::kF32);
  if (options.half_pixel_centers())
    places = op.Add("Add", {places, op.Scalar(DataType::kF32, 0.5)});
  places = op.Add("Mul", {places, scale});
  if (options.align_corners()) {
    // In float32 this sum would itself be rounded.
    places = op.Add("Add", {op.Cast(places, DataType::kF64), op.Scalar(DataType::kF64, 0.5)});
  }
  return op.Add("Min", {op.Cast(places, DataType::kI64), op.Calculate("Sub", {from, one})});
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
    return ResizeImage(op,
                       {{"coordinate_transformation_mode", centred ? "half_pixel" : "asymmetric"},
                        {"nearest_mode", centred ? "round_prefer_ceil" : "floor"}});
  }
  Value* sizes = op.AsList(op.input(1));
  for (const int64_t axis : {2, 1}) {
    Value* pixels = NearestPixels(op, options, op.Size(x, axis), op.Pick(sizes, {axis - 1}));
    x = op.Add("Gather", {x, pixels}, {{"axis", axis}});
  }
  return x;
}

template <typename Table>
Convert MoveBlocks(absl::string_view op_name) {
  return [op_name](Operator& op) {
    return OnChannelsFirst(op, op_name, {{"blocksize", op.Options<Table>().block()}});
  };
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
      op.Add("Pad", {op.input(), op.Join({cut.before, cut.after}), nullptr, op.Ints(cut.axes)});
  Value* grid = op.Calculate("Div", {op.Pick(op.Sizes(x), cut.axes), op.Ints(cut.blocks)});
  Value* batch = op.Size(x, 0);
  std::vector<Value*> split = {batch};
  for (int64_t i = 0; i < std::ssize(cut.blocks); ++i) {
    split.insert(split.end(), {op.Pick(grid, {i}), op.Ints({cut.blocks[i]})});
  }
  split.push_back(cut.other_sizes);
  x = op.Transpose(op.Reshape(x, op.Join(split)), cut.to_batch);
  batch = op.Calculate("Mul", {batch, op.Ints({ElementCount(cut.blocks)})});
  return op.Reshape(x, op.Join({batch, grid, cut.other_sizes}));
}

Converted BatchToSpace(Operator& op) {
  STROP_ASSIGN_OR_RETURN(const BatchBlocks cut, BatchBlocks::Of(op));
  Value* x = op.input();
  Value* blocks = op.Ints(cut.blocks);
  Value* batch = op.Calculate("Div", {op.Size(x, 0), op.Ints({ElementCount(cut.blocks)})});
  Value* sizes = op.Calculate("Mul", {op.Pick(op.Sizes(x), cut.axes), blocks});
  x = op.Transpose(op.Reshape(x, op.Join({blocks, batch, op.Sizes(x, 1)})), Inverse(cut.to_batch));
  x = op.Reshape(x, op.Join({batch, sizes, cut.other_sizes}));
  return op.Add("Slice",
                {x, cut.before, op.Calculate("Sub", {sizes, cut.after}), op.Ints(cut.axes)});
}

}  // namespace

Converters ImageConverters() {
  using enum wire::Builtin;
  using enum Takes;
  return {
      {AVERAGE_POOL_2D, 1, Pool2d("AveragePool"), kOutputScale},
      {BATCH_TO_SPACE_ND, 3, BatchToSpace, kAnyNumbers},
      {DEPTH_TO_SPACE, 1, MoveBlocks<wire::DepthToSpaceOptions>("DepthToSpace"), kAnyNumbers},
      {L2_POOL_2D, 1, L2Pool2d},
      {LOCAL_RESPONSE_NORMALIZATION, 1, LocalResponseNormalization},
      {MAX_POOL_2D, 1, Pool2d("MaxPool"), kOutputScale},
      {RESIZE_BILINEAR, 2, ResizeBilinear, kOutputScale},
      {RESIZE_NEAREST_NEIGHBOR, 2, ResizeNearest, kAnyNumbers},
      {SPACE_TO_BATCH_ND, 3, SpaceToBatch, kOutputScale},
      {SPACE_TO_DEPTH, 1, MoveBlocks<wire::SpaceToDepthOptions>("SpaceToDepth"), kAnyNumbers},
  };
}

}  // namespace strop::tflite
