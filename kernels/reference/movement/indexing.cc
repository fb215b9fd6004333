// Gathers and scatters. Each checks an index before it uses it.
#include "schema/ops/movement/indexing.h"

#include <algorithm>
#include <cmath>
#include <cstring>
#include <utility>

#include "kernels/copy/strided_copy.h"
#include "kernels/core/middle_axis.h"
#include "kernels/core/undo_log.h"
#include "kernels/reference/movement/common.h"
#include "schema/ops/shape_rules.h"

namespace strop {
namespace {

// Input 1, read as tuples of indices into some adjacent axes of input 0.
class IndexTuples {
 public:
  IndexTuples(const Problem& problem, int64_t first_axis, int64_t axis_count)
      : wide_(problem.input(1).type == DataType::kI64),
        count_(problem.input(1).count()),
        sizes_(DimSpan(problem.input().dims).subspan(first_axis, axis_count)) {}

  // Names the first index that is out of range.
  absl::Status Check(const void* indices) const {
    for (int64_t i = 0; i < count_;) {
      for (const int64_t size : sizes_) {
        const int64_t index = At(indices, i++);
        if (index < -size || index >= size) {
          return Invalid("the index ", index, " is out of range for an axis of size ", size);
        }
      }
    }
    return absl::OkStatus();
  }

  // The place that a tuple selects among those axes, in row-major order, or -1 if it has none.
  int64_t Place(const void* indices, int64_t tuple) const {
    int64_t place = 0;
    int64_t i = tuple * std::ssize(sizes_);
    for (const int64_t size : sizes_) {
      const int64_t index = WrapAxis(At(indices, i++), size);
      if (static_cast<uint64_t>(index) >= static_cast<uint64_t>(size)) return -1;
      place = place * size + index;
    }
    return place;
  }

 private:
  int64_t At(const void* indices, int64_t i) const {
    return wide_ ? static_cast<const int64_t*>(indices)[i]
                 : static_cast<const int32_t*>(indices)[i];
  }

  bool wide_;
  int64_t count_;
  FixedDims sizes_;
};

// Reads the data as [groups, sizes..., inner], and picks rows of `inner` elements from each group.
// Groups either share all the tuples, or each has its own run of them.
struct RowGather {
  IndexTuples tuples;
  bool shares_tuples;
  int64_t group_size;
  int64_t picks;
  size_t row_bytes;
};

absl::Status GatherRows(const RowGather& gather, const KernelCall& call, Region rows) {
  const int64_t picks = gather.picks;
  const size_t row_bytes = gather.row_bytes;
  const std::byte* indices = call.In(1);
  const std::byte* source = call.In();
  std::byte* target = call.Out();
  int64_t group = rows.begin / picks;
  int64_t pick = rows.begin % picks;
  for (int64_t row = rows.begin; row < rows.end; ++row) {
    const int64_t place = gather.tuples.Place(indices, gather.shares_tuples ? pick : row);
    // Every region that meets a bad index reports the same one.
    if (place < 0) return gather.tuples.Check(indices);
    CopyBytes(target + row * row_bytes, source + (group * gather.group_size + place) * row_bytes,
              row_bytes);
    if (++pick == picks) {
      pick = 0;
      ++group;
    }
  }
  return absl::OkStatus();
}

absl::Status BindRowGather(const Problem& problem, Binder& binder, int64_t first_axis,
                           int64_t axis_count, bool shares_tuples) {
  const auto [groups, group_size, inner] =
      MiddleAxis::Of(problem.input().dims, first_axis, first_axis + axis_count);
  const int64_t rows = problem.output().count() / inner;
  const RowGather gather = {IndexTuples(problem, first_axis, axis_count), shares_tuples, group_size,
                            rows / groups,
                            static_cast<size_t>(inner) * SizeOf(problem.input().type)};
  binder.AddPhase<GatherRows>(binder.Keep(gather), rows, inner);
  return absl::OkStatus();
}

int64_t IndexedAxis(const Problem& problem) {
  return WrapAxis(problem.params.Get<GatherParams>().axis, problem.input().rank());
}

absl::Status BindGather(const Problem& problem, Binder& binder) {
  return BindRowGather(problem, binder, IndexedAxis(problem), 1, /*shares_tuples=*/true);
}

absl::Status BindGatherND(const Problem& problem, Binder& binder) {
  return BindRowGather(problem, binder, problem.params.Get<GatherNdParams>().batch_dims,
                       problem.input(1).dims.back(), /*shares_tuples=*/false);
}

// Checks all the indices, and then calls visit(place among them, place in the data) for each, in
// order.
absl::Status ForEachIndexedElement(const KernelCall& call,
                                   absl::FunctionRef<void(int64_t, int64_t)> visit) {
  const int64_t axis = IndexedAxis(call.problem);
  const IndexTuples tuples(call.problem, axis, 1);
  const std::byte* indices = call.In(1);
  STROP_RETURN_IF_ERROR(tuples.Check(indices));
  Dims strides = DenseStrides(call.input().dims);
  const int64_t axis_stride = std::exchange(strides[axis], 0);
  Dims index(strides.size(), 0);
  for (int64_t i = 0, count = call.input(1).count(); i < count; ++i) {
    visit(i, OffsetOf(index, strides) + tuples.Place(indices, i) * axis_stride);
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

// Applies runs of updates to output 0.
class ScatterTarget {
 public:
  explicit ScatterTarget(const Problem& problem)
      : type_(problem.input().type),
        size_(SizeOf(type_)),
        reduction_(problem.params.Get<ScatterParams>().reduction) {}

  void Apply(const KernelCall& call, int64_t update, int64_t place, int64_t count) const {
    std::byte* target = call.Out() + place * size_;
    if (call.undo != nullptr) call.undo->Save(target, count * size_);
    if (reduction_ == ScatterParams::Reduction::kNone) {
      return CopyBytes(target, call.In(2) + update * size_, count * size_);
    }
    WithWideType(type_, [&]<typename Wide>(Wide) {
      const ElementReader<Wide> current(type_, call.Out());
      const ElementReader<Wide> updates = call.Read<Wide>(2);
      for (int64_t i = 0; i < count; ++i) {
        call.Write<Wide>().Set(
            place + i, ScatterReduction(reduction_, current[place + i], updates[update + i]));
      }
    });
  }

 private:
  DataType type_;
  size_t size_;
  ScatterParams::Reduction reduction_;
};

absl::Status ScatterElements(const ScatterTarget& target, const KernelCall& call,
                             Region /*whole*/) {
  return ForEachIndexedElement(call,
                               [&](int64_t i, int64_t place) { target.Apply(call, i, place, 1); });
}

absl::Status BindScatterElements(const Problem& problem, Binder& binder) {
  AddInputCopy(problem, binder);
  binder.AddPhase<ScatterElements>(binder.New<ScatterTarget>(problem));
  return absl::OkStatus();
}

struct RowScatter {
  IndexTuples tuples;
  ScatterTarget target;
  int64_t rows;
  int64_t inner;

  absl::Status Run(const KernelCall& call, Region /*whole*/) const {
    const std::byte* indices = call.In(1);
    STROP_RETURN_IF_ERROR(tuples.Check(indices));
    for (int64_t row = 0; row < rows; ++row) {
      target.Apply(call, row * inner, tuples.Place(indices, row) * inner, inner);
    }
    return absl::OkStatus();
  }
};

absl::Status BindScatterND(const Problem& problem, Binder& binder) {
  const int64_t axis_count = problem.input(1).dims.back();
  const int64_t inner = ElementCount(DimSpan(problem.input().dims).subspan(axis_count));
  const RowScatter scatter = {IndexTuples(problem, 0, axis_count), ScatterTarget(problem),
                              problem.input(2).count() / inner, inner};
  AddInputCopy(problem, binder);
  binder.AddPhase<&RowScatter::Run>(binder.Keep(scatter));
  return absl::OkStatus();
}

// Reads the update as [outer, first, middle, second, piece], where one of `first` and `second` is
// the batch and the other the axis that is written along.
struct CacheWrite {
  bool is_batch_first;
  bool circular;
  int64_t outer;
  int64_t middle;
  int64_t piece_bytes;
  int64_t batch;
  int64_t rows;
  int64_t starts;
  int64_t old_length;
  int64_t length;
  // The bytes of the cache for each index of the axes before the written one, before and after.
  int64_t old_run;
  int64_t new_run;

  void Extend(const KernelCall& call, Region runs) const {
    for (int64_t run = runs.begin; run < runs.end; ++run) {
      std::byte* target = call.Out() + run * new_run;
      if (old_run > 0 && call.In() != call.Out()) {
        std::memcpy(target, call.In() + run * old_run, old_run);
      }
      std::memset(target + old_run, 0, new_run - old_run);
    }
  }

  int64_t StartOf(const KernelCall& call, int64_t entry) const {
    if (starts == 0) return 0;
    const int64_t start = call.Read<int64_t>(kTensorScatterStartsInput)[starts == 1 ? 0 : entry];
    return circular ? (start % length + length) % length : start;
  }

  absl::Status Write(const KernelCall& call, Region /*whole*/) const {
    for (int64_t entry = 0; entry < batch; ++entry) {
      const int64_t start = StartOf(call, entry);
      if (!circular && (start < 0 || start > length - rows)) {
        return Invalid(rows, " rows from position ", start, " on do not fit in a cache of ",
                       length);
      }
      if (!circular && start > old_length) {
        return Invalid("rows from position ", start, " on would leave a gap after the cache's ",
                       old_length);
      }
      for (int64_t group = 0; group < outer * middle; ++group) {
        const auto offset = [&](int64_t row, int64_t row_count) {
          const int64_t before = group / middle;
          const int64_t between = group % middle;
          return piece_bytes *
                 (is_batch_first ? ((before * batch + entry) * middle + between) * row_count + row
                                 : ((before * row_count + row) * middle + between) * batch + entry);
        };
        for (int64_t row = 0; row < rows; ++row) {
          const int64_t place = offset((start + row) % length, length);
          // What extends the cache has no old contents.
          if (call.undo != nullptr && place % new_run < old_run) {
            call.undo->Save(call.Out() + place, piece_bytes);
          }
          CopyBytes(call.Out() + place, call.In(1) + offset(row, rows), piece_bytes);
        }
      }
    }
    return absl::OkStatus();
  }
};

absl::Status BindTensorScatter(const Problem& problem, Binder& binder) {
  const auto& params = problem.params.Get<TensorScatterParams>();
  const Operand& output = problem.output();
  const int64_t axis = WrapAxis(params.axis, output.rank());
  const int64_t batch_axis = WrapAxis(params.batch_axis, output.rank());
  const auto [first, second] = std::minmax(axis, batch_axis);
  const DimSpan dims = output.dims;
  const auto size = static_cast<int64_t>(SizeOf(output.type));
  const auto [runs, length, row] = MiddleAxis::Of(dims, axis);
  const CacheWrite* write =
      binder.Keep(CacheWrite{.is_batch_first = batch_axis < axis,
                             .circular = params.circular,
                             .outer = ElementCount(dims.first(first)),
                             .middle = ElementCount(dims.subspan(first + 1, second - first - 1)),
                             .piece_bytes = ElementCount(dims.subspan(second + 1)) * size,
                             .batch = dims[batch_axis],
                             .rows = problem.input(1).dims[axis],
                             .starts = problem.has_input(kTensorScatterStartsInput)
                                           ? problem.input(kTensorScatterStartsInput).count()
                                           : 0,
                             .old_length = problem.input().dims[axis],
                             .length = length,
                             .old_run = problem.input().dims[axis] * row * size,
                             .new_run = length * row * size});
  if (write->old_run == write->new_run) {
    AddInputCopy(problem, binder);
  } else {
    binder.AddPhase<&CacheWrite::Extend>(write, runs, length * row);
  }
  if (write->rows > 0) binder.AddPhase<&CacheWrite::Write>(write);
  return absl::OkStatus();
}

struct SequenceReversal {
  int64_t batch_axis;
  int64_t time_axis;

  absl::Status CheckLengths(const KernelCall& call, Region /*whole*/) const {
    const Dims& dims = call.input().dims;
    for (int64_t batch = 0; batch < dims[batch_axis]; ++batch) {
      const int64_t length = call.Read<int64_t>(1)[batch];
      if (length < 0 || length > dims[time_axis]) {
        return Invalid("the sequence length ", length, " is not in 0..", dims[time_axis]);
      }
    }
    return absl::OkStatus();
  }

  void Run(const KernelCall& call, Region batches) const {
    const size_t size = SizeOf(call.input().type);
    const Dims strides = DenseStrides(call.input().dims);
    Dims backwards = strides;
    backwards[time_axis] = -strides[time_axis];
    Dims sequence = call.input().dims;
    sequence[batch_axis] = 1;
    for (int64_t batch = batches.begin; batch < batches.end; ++batch) {
      const int64_t length = call.Read<int64_t>(1)[batch];
      if (length == 0) continue;
      sequence[time_axis] = length;
      const int64_t first = batch * strides[batch_axis];
      const int64_t last = first + (length - 1) * strides[time_axis];
      CopyStrided(size, sequence, call.In() + last * size, backwards, call.Out() + first * size,
                  strides);
    }
  }
};

absl::Status BindReverseSequence(const Problem& problem, Binder& binder) {
  const Operand& input = problem.input();
  const auto& params = problem.params.Get<ReverseSequenceParams>();
  const auto* reversal = binder.Keep(SequenceReversal{WrapAxis(params.batch_axis, input.rank()),
                                                      WrapAxis(params.time_axis, input.rank())});
  const int64_t batches = input.dims[reversal->batch_axis];
  binder.AddPhase<&SequenceReversal::CheckLengths>(reversal);
  AddInputCopy(problem, binder);
  binder.AddPhase<&SequenceReversal::Run>(reversal, batches, input.count() / batches);
  return absl::OkStatus();
}

}  // namespace

void AddReferenceIndexingKernels(KernelList& kernels) {
  kernels.push_back({.op = op::kGather, .estimate = EstimateCopy, .bind = BindGather});
  kernels.push_back({.op = op::kGatherND, .estimate = EstimateCopy, .bind = BindGatherND});
  kernels.push_back({.op = op::kGatherElements, .run = RunGatherElements});
  kernels.push_back({.op = op::kScatterElements, .bind = BindScatterElements, .in_place_input = 0});
  kernels.push_back(
      {.op = op::kScatterND, .estimate = EstimateCopy, .bind = BindScatterND, .in_place_input = 0});
  kernels.push_back({.op = op::kTensorScatter,
                     .estimate = EstimateCopy,
                     .bind = BindTensorScatter,
                     .in_place_input = 0});
  kernels.push_back(
      {.op = op::kReverseSequence, .estimate = EstimateCopy, .bind = BindReverseSequence});
}

}  // namespace strop
