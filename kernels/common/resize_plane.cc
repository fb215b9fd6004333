#include "kernels/common/resize_plane.h"

#include "schema/ops/movement/resize.h"

namespace strop {
namespace {

// If only one axis is resized, and this many elements lie inside each of its indices, it is quicker
// to treat it as the rows.
constexpr int64_t kShortestResizeRow = 64;

}  // namespace

absl::StatusOr<ResizePlane> ResizePlane::Of(const Problem& problem) {
  const auto& params = problem.params.Get<ResizeParams>();
  if (params.mode == ResizeParams::Mode::kCubic) return Unsupported("it has no cubic form");
  if (params.crops()) {
    return Unsupported("it does not crop");
  }
  STROP_ASSIGN_OR_RETURN(const ResizedAxisList axes, ResizedAxes(problem));
  Dims resized;
  for (int64_t i = 0; i < std::ssize(axes); ++i) {
    if (!axes[i].is_unchanged()) resized.push_back(i);
    if (axes[i].scale < 1 && params.antialias && params.mode == ResizeParams::Mode::kLinear) {
      return Unsupported("it does not antialias");
    }
  }
  if (resized.empty()) return ResizePlane{.inner = problem.input().count()};
  if (resized.back() - resized.front() > 1) {
    return Unsupported("it resizes only one axis, or two that are adjacent");
  }
  const DimSpan dims = problem.input().dims;
  ResizePlane plane{.outer = ElementCount(dims.first(resized.front())),
                    .inner = ElementCount(dims.subspan(resized.back() + 1))};
  if (resized.size() == 2) plane.rows = axes[resized.front()];
  const bool as_rows = resized.size() == 1 && plane.inner >= kShortestResizeRow;
  (as_rows ? plane.rows : plane.columns) = axes[resized.back()];
  return plane;
}

}  // namespace strop
