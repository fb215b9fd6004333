#include "kernels/common/rotary_rows.h"

#include <cstring>

#include "schema/ops/rotary.h"

namespace strop {

RotaryRows::RotaryRows(const Problem& problem)
    : depth_(problem.input().dims.back()),
      pairs_(problem.input(1).dims.back() /
             (problem.params.Get<RotaryParams>().per_element ? 2 : 1)) {
  const auto rows_of = [](DimSpan dims) { return dims.first(dims.size() - 1); };
  const DimSpan rows = rows_of(problem.output().dims);
  const Dims x_strides = BroadcastStrides(rows_of(problem.input().dims), rows);
  const Dims strides = BroadcastStrides(problem.has_input(kRotaryPositionsInput)
                                            ? problem.input(kRotaryPositionsInput).dims
                                            : rows_of(problem.input(1).dims),
                                        rows);
  for (size_t axis = 0; axis < rows.size(); ++axis) {
    dims_.push_back(rows[axis]);
    x_strides_.push_back(x_strides[axis]);
    strides_.push_back(strides[axis]);
  }
}

absl::Status RotaryRows::ForEach(const KernelCall& call, Region rows,
                                 absl::FunctionRef<void(const Offsets&)> turn) const {
  const Dims& table = call.input(1).dims;
  const int64_t size = SizeOf(call.input().type);
  Dims index = IndexAt(rows.begin, dims_);
  for (int64_t row = rows.begin; row < rows.end; ++row, NextIndex(index, dims_)) {
    int64_t position = OffsetOf(index, strides_);
    if (call.has_input(kRotaryPositionsInput)) {
      position = call.Read<int64_t>(kRotaryPositionsInput)[position];
      if (position < 0 || position >= table.front()) {
        return Invalid("the position ", position, " is outside the table of ", table.front(),
                       " rotary angles");
      }
    }
    const Offsets at = {OffsetOf(index, x_strides_) * depth_, position * table.back(),
                        row * depth_};
    turn(at);
    if (const int64_t turned = 2 * pairs_; turned < depth_) {
      std::memcpy(call.Out() + (at.y + turned) * size, call.In() + (at.x + turned) * size,
                  (depth_ - turned) * size);
    }
  }
  return absl::OkStatus();
}

}  // namespace strop
