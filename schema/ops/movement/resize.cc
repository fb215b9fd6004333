
#include "schema/ops/movement/resize.h"

#include <algorithm>
#include <cmath>

#include "schema/ops/movement/rules.h"
#include "schema/ops/registry.h"

namespace strop {
namespace {

// Kernels hold a table for each resized axis, which this keeps within reason.
constexpr int64_t kLongestResizedAxis = int64_t{1} << 26;

absl::Status ResizedAxisTooLong() {
  return Unsupported("a resized axis is longer than the limit of ", kLongestResizedAxis);
}

// Exporters write an empty tensor for an input that they omit.
bool HasResizeInput(const Inference& node, int input) {
  return node.has_input(input) && Product(node.shape(input)) != 0;
}

absl::StatusOr<Dim> ScaledSize(const Dim& size, float scale) {
  if (!(scale > 0)) return Invalid("a scale is ", scale, ", not above 0");
  constexpr auto kLimit = static_cast<float>(kLongestResizedAxis);
  if (scale > kLimit || (size - kLongestResizedAxis - 1).IsNonNegative()) {
    return ResizedAxisTooLong();
  }
  if (scale == std::floor(scale)) return size * static_cast<int64_t>(scale);
  int exponent = 0;
  if (std::frexp(scale, &exponent) == 0.5F && 1 / scale <= kLimit) {
    return FloorDivide(size, static_cast<int64_t>(1 / scale));
  }
  if (!size.is_constant()) return Dim::Unknown();
  // In float32, as ONNX Runtime does: 10 * 0.7f is 7 there, and just below 7 in float64.
  const float scaled = static_cast<float>(size.value()) * scale;
  if (scaled > kLimit) return ResizedAxisTooLong();
  return Dim(static_cast<int64_t>(scaled));
}

absl::StatusOr<Shape> SizesFromScales(Inference& node, const Shape& from) {
  Shape sizes = UnknownShape(std::ssize(from));
  STROP_RETURN_IF_ERROR(CheckShape(node.shape(kResizeScales), {std::ssize(from)}, "scales"));
  const std::optional<Tensor> scales = node.Data(kResizeScales);
  for (size_t i = 0; scales && i < sizes.size(); ++i) {
    STROP_ASSIGN_OR_RETURN(sizes[i], ScaledSize(from[i], scales->data<float>()[i]));
  }
  return sizes;
}

absl::StatusOr<Shape> SizesAsAsked(Inference& node, const Shape& from) {
  const int64_t count = std::ssize(from);
  STROP_RETURN_IF_ERROR(CheckShape(node.shape(kResizeSizes), {count}, "sizes"));
  STROP_ASSIGN_OR_RETURN(const SizeList asked, ReadSizes(node, kResizeSizes, "sizes"));
  if (!asked) return UnknownShape(count);
  if (node.params<ResizeParams>().keep_aspect_ratio_policy == ResizeParams::AspectRatio::kStretch)
    return *asked;
  const std::optional<Dims> dims = ToDims(from);
  const std::optional<Dims> bounds = ToDims(*asked);
  if (!dims || !bounds) return UnknownShape(count);
  if (ElementCount(*dims) == 0) return Invalid("an empty tensor has no aspect ratio to keep");
  const float scale =
      AspectKeepingScale(node.params<ResizeParams>(), *dims, AllAxes(count), *bounds);
  Shape sizes;
  for (const int64_t size : *dims) {
    const float scaled = std::round(scale * static_cast<float>(size));
    if (std::abs(scaled) > static_cast<float>(kLongestResizedAxis)) return ResizedAxisTooLong();
    sizes.emplace_back(static_cast<int64_t>(scaled));
  }
  return sizes;
}

absl::Status CheckRoi(Inference& node, int64_t axis_count) {
  if (!node.params<ResizeParams>().crops()) return absl::OkStatus();
  if (!HasResizeInput(node, kResizeRoi)) return Invalid("tf_crop_and_resize needs a roi");
  STROP_RETURN_IF_ERROR(CheckShape(node.shape(kResizeRoi), {2 * axis_count}, "roi"));
  const std::optional<Tensor> roi = node.Data(kResizeRoi);
  if (roi && !std::ranges::all_of(roi->ToDoubles(), [](double x) { return std::isfinite(x); })) {
    return Invalid("roi is not finite");
  }
  return absl::OkStatus();
}

absl::Status CheckResizedAxis(const Dim& from, const Dim& to) {
  if (!from.is_constant() || !to.is_constant()) return absl::OkStatus();
  if (from == 0 && to != 0) return Invalid("an empty axis cannot be resized to ", to.value());
  if (std::max(from.value(), to.value()) > kLongestResizedAxis) return ResizedAxisTooLong();
  return absl::OkStatus();
}

absl::Status InferResize(Inference& node) {
  const auto& params = node.params<ResizeParams>();
  if (node.type() == DataType::kBool && params.mode != ResizeParams::Mode::kNearest) {
    return Invalid("bool elements cannot be interpolated");
  }
  STROP_ASSIGN_OR_RETURN(const Dims axes, CheckAxes(ResizeAxes(params, node.rank()), node.rank()));
  STROP_RETURN_IF_ERROR(CheckRoi(node, std::ssize(axes)));
  const bool has_scales = HasResizeInput(node, kResizeScales);
  const bool has_sizes = HasResizeInput(node, kResizeSizes);
  // Both may be given while a length is unknown, since that input may turn out to be empty.
  if (has_scales == has_sizes &&
      (!has_scales || (ToDims(node.shape(kResizeScales)) && ToDims(node.shape(kResizeSizes))))) {
    return Invalid("it needs either scales or sizes");
  }
  const Shape from = Permuted(node.shape(), axes);
  const bool by_scales = has_scales && (!has_sizes || ToDims(node.shape(kResizeScales)));
  STROP_ASSIGN_OR_RETURN(const Shape sizes,
                         by_scales ? SizesFromScales(node, from) : SizesAsAsked(node, from));
  Shape shape = node.shape();
  for (size_t i = 0; i < axes.size(); ++i) {
    STROP_RETURN_IF_ERROR(CheckResizedAxis(from[i], sizes[i]));
    shape[axes[i]] = sizes[i];
  }
  node.SetShape(std::move(shape));
  return absl::OkStatus();
}

}  // namespace

Dims ResizeAxes(const ResizeParams& params, int64_t rank) {
  return params.axes ? *params.axes : AllAxes(rank);
}

float AspectKeepingScale(const ResizeParams& params, DimSpan dims, DimSpan axes, DimSpan sizes) {
  FixedVector<float, kMaxRank> scales;
  for (size_t i = 0; i < axes.size(); ++i) {
    const int64_t size = dims[WrapAxis(axes[i], std::ssize(dims))];
    scales.push_back(static_cast<float>(sizes[i]) / static_cast<float>(size));
  }
  return params.keep_aspect_ratio_policy == ResizeParams::AspectRatio::kNotLarger
             ? std::ranges::min(scales)
             : std::ranges::max(scales);
}

void DefineResizeOp(OpList& ops) {
  ops.push_back({.id = op::kResize,
                 .signature = "T F? f? I? -> T",
                 .infer = InferResize,
                 .infallible = true,
                 .axes = {.get =
                              [](const Params& params) {
                                return params.Get<ResizeParams>().axes.value_or(Dims());
                              },
                          .set = [](Params& params,
                                    const Dims& axes) { params.Edit<ResizeParams>().axes = axes; }},
                 .shaping_inputs = 0b1110});
}

}  // namespace strop
