// Gathers and scatters. Each checks an index before it uses it.
#include "schema/ops/movement/indexing.h"

#include <algorithm>
#include <cmath>
#include <utility>

#include "kernels/copy/strided_copy.h"
#include "kernels/core/parallel.h"
#include "kernels/reference/movement/common.h"
#include "schema/ops/shape_rules.h"

namespace strop {
namespace {

// Input 1, read as tuples of indices into axes of the given sizes.
class IndexTuples {
 public:
  IndexTuples(const KernelCall& call, DimSpan sizes)
      : data_(call.In(1)),
        wide_(call.input(1).type == DataType::kI64),
        count_(call.input(1).count()),
        sizes_(sizes.begin(), sizes.end()) {}

  absl::Status Check() const {
    for (int64_t i = 0; i < count_;) {
      for (const int64_t size : sizes_) {
        const int64_t index = At(i++);
        if (index < -size || index >= size) {
          return Invalid("the index ", index, " is out of range for an axis of size ", size);
        }
      }
    }
    return absl::OkStatus();
  }

  // The place that a tuple selects among those axes, in row-major order.
  int64_t operator[](int64_t tuple) const {
    int64_t place = 0;
    int64_t i = tuple * std::ssize(sizes_);
    for (const int64_t size : sizes_) place = place * size + WrapAxis(At(i++), size);
    return place;
  }

 private:
  int64_t At(int64_t i) const {
    return wide_ ? static_cast<const int64_t*>(data_)[i] : static_cast<const int32_t*>(data_)[i];
  }

  const void* data_;
  bool wide_;
  int64_t count_;
  Dims sizes_;
};

// Reads the data as [groups, sizes..., inner], and picks rows of `inner` elements from each group.
// Groups either share all the tuples, or each has its own run of them.
absl::Status GatherRows(const KernelCall& call, int64_t first_axis, int64_t axis_count,
                        bool shares_tuples) {
  const DimSpan dims = call.input().dims;
  const IndexTuples tuples(call, dims.subspan(first_axis, axis_count));
  STROP_RETURN_IF_ERROR(tuples.Check());
  const int64_t group_size = ElementCount(dims.subspan(first_axis, axis_count));
  const int64_t inner = ElementCount(dims.subspan(first_axis + axis_count));
  const int64_t rows = call.output().count() / inner;
  const int64_t picks = rows / ElementCount(dims.first(first_axis));
  const size_t row_bytes = inner * SizeOf(call.input().type);
  const std::byte* source = call.In();
  std::byte* target = call.Out();
  ParallelFor(rows, inner, [&](Share share) {
    int64_t group = share.begin / picks;
    int64_t pick = share.begin % picks;
    for (int64_t row = share.begin; row < share.end; ++row) {
      const int64_t place = group * group_size + tuples[shares_tuples ? pick : row];
      CopyBytes(target + row * row_bytes, source + place * row_bytes, row_bytes);
      if (++pick == picks) {
        pick = 0;
        ++group;
      }
    }
  });
  return absl::OkStatus();
}

absl::Status RunGather(const KernelCall& call) {
  return GatherRows(call, WrapAxis(call.params<GatherParams>().axis, call.input().rank()), 1,
                    /*shares_tuples=*/true);
}

absl::Status RunGatherND(const KernelCall& call) {
  return GatherRows(call, call.params<GatherNdParams>().batch_dims, call.input(1).dims.back(),
                    /*shares_tuples=*/false);
}

// Calls visit(place among the indices, place in the data) for each index, in order.
absl::Status ForEachIndexedElement(const KernelCall& call,
                                   absl::FunctionRef<void(int64_t, int64_t)> visit) {
  const int64_t axis = WrapAxis(call.params<GatherParams>().axis, call.input().rank());
  const IndexTuples indices(call, {call.input().dims[axis]});
  STROP_RETURN_IF_ERROR(indices.Check());
  Dims strides = DenseStrides(call.input().dims);
  const int64_t axis_stride = std::exchange(strides[axis], 0);
  Dims index(strides.size(), 0);
  for (int64_t i = 0, count = call.input(1).count(); i < count; ++i) {
    visit(i, OffsetOf(index, strides) + indices[i] * axis_stride);
    NextIndex(index, call.input(1).dims);
  }
  return absl::OkStatus();
}

absl::Status RunGatherElements(const KernelCall& call) {
  const size_t size = SizeOf(call.input().type);
  return ForEachIndexedElement(call, [&](int64_t i, int64_t place) {
    CopyBytes(call.Out() + i * size, call.In() + place * size, size);
  });
}

template <typename Wide>
Wide ScatterReduction(ScatterParams::Reduction reduction, Wide old_value, Wide update) {
  // Integers wrap.
  using Arithmetic = std::conditional_t<std::is_integral_v<Wide>, uint64_t, Wide>;
  const auto a = static_cast<Arithmetic>(old_value);
  const auto b = static_cast<Arithmetic>(update);
  if (reduction == ScatterParams::Reduction::kAdd) return static_cast<Wide>(a + b);
  if (reduction == ScatterParams::Reduction::kMul) return static_cast<Wide>(a * b);
  if (std::isnan(update)) return update;
  return reduction == ScatterParams::Reduction::kMax ? std::max(old_value, update)
                                                     : std::min(old_value, update);
}

// Starts output 0 as a copy of the data, and applies runs of updates to it.
class ScatterTarget {
 public:
  explicit ScatterTarget(const KernelCall& call)
      : call_(call), type_(call.input().type), reduction_(call.params<ScatterParams>().reduction) {
    CopyDense(SizeOf(type_), call.input().count(), call.In(), call.Out());
  }

  void Apply(int64_t update, int64_t place, int64_t count) const {
    if (reduction_ == ScatterParams::Reduction::kNone) {
      const size_t size = SizeOf(type_);
      return CopyBytes(call_.Out() + place * size, call_.In(2) + update * size, count * size);
    }
    WithWideType(type_, [&]<typename Wide>(Wide) {
      const ElementReader<Wide> current(type_, call_.Out());
      const ElementReader<Wide> updates = call_.Read<Wide>(2);
      for (int64_t i = 0; i < count; ++i) {
        call_.Write<Wide>().Set(
            place + i, ScatterReduction(reduction_, current[place + i], updates[update + i]));
      }
    });
  }

 private:
  const KernelCall& call_;
  DataType type_;
  ScatterParams::Reduction reduction_;
};

absl::Status RunScatterElements(const KernelCall& call) {
  const ScatterTarget target(call);
  return ForEachIndexedElement(call, [&](int64_t i, int64_t place) { target.Apply(i, place, 1); });
}

absl::Status RunScatterND(const KernelCall& call) {
  const DimSpan dims = call.input().dims;
  const int64_t axis_count = call.input(1).dims.back();
  const IndexTuples tuples(call, dims.first(axis_count));
  STROP_RETURN_IF_ERROR(tuples.Check());
  const ScatterTarget target(call);
  const int64_t inner = ElementCount(dims.subspan(axis_count));
  for (int64_t row = 0, rows = call.input(2).count() / inner; row < rows; ++row) {
    target.Apply(row * inner, tuples[row] * inner, inner);
  }
  return absl::OkStatus();
}

absl::Status RunReverseSequence(const KernelCall& call) {
  const Dims& dims = call.input().dims;
  const int64_t batch_axis =
      WrapAxis(call.params<ReverseSequenceParams>().batch_axis, call.input().rank());
  const int64_t time_axis =
      WrapAxis(call.params<ReverseSequenceParams>().time_axis, call.input().rank());
  const size_t size = SizeOf(call.input().type);
  CopyDense(size, call.input().count(), call.In(), call.Out());
  const Dims strides = DenseStrides(dims);
  Dims backwards = strides;
  backwards[time_axis] = -strides[time_axis];
  Dims sequence = dims;
  sequence[batch_axis] = 1;
  for (int64_t batch = 0; batch < dims[batch_axis]; ++batch) {
    const int64_t length = call.Read<int64_t>(1)[batch];
    if (length < 0 || length > dims[time_axis]) {
      return Invalid("the sequence length ", length, " is not in 0..", dims[time_axis]);
    }
    if (length == 0) continue;
    sequence[time_axis] = length;
    const int64_t first = batch * strides[batch_axis];
    const int64_t last = first + (length - 1) * strides[time_axis];
    CopyStrided(size, sequence, call.In() + last * size, backwards, call.Out() + first * size,
                strides);
  }
  return absl::OkStatus();
}

}  // namespace

void AddReferenceIndexingKernels(KernelList& kernels) {
  kernels.push_back({.op = op::kGather, .estimate = EstimateCopy, .run = RunGather});
  kernels.push_back({.op = op::kGatherND, .estimate = EstimateCopy, .run = RunGatherND});
  kernels.push_back({.op = op::kGatherElements, .run = RunGatherElements});
  kernels.push_back({.op = op::kScatterElements, .run = RunScatterElements});
  kernels.push_back({.op = op::kScatterND, .estimate = EstimateCopy, .run = RunScatterND});
  kernels.push_back(
      {.op = op::kReverseSequence, .estimate = EstimateCopy, .run = RunReverseSequence});
}

}  // namespace strop
