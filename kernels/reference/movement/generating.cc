// Operators that make a tensor from a few numbers, or mask one by a pattern.
#include "schema/ops/movement/generating.h"

#include <algorithm>
#include <cmath>

#include "kernels/reference/movement/common.h"
#include "schema/ops/shape_rules.h"

namespace strop {
namespace {

struct ConstantFill {
  StridedCopy copy;
  const void* value;

  void Run(const KernelCall& call, Region tiles) const { copy.Run(value, call.Out(), tiles); }
};

absl::Status BindConstantOfShape(const Problem& problem, Binder& binder) {
  const Operand& output = problem.output();
  const auto* fill =
      binder.Keep(ConstantFill{StridedCopy(SizeOf(output.type), {output.count()}, {0}, {1}),
                               problem.params.Get<ConstantOfShapeParams>().value.data()});
  binder.AddPhase<&ConstantFill::Run>(fill, fill->copy.tiles(), fill->copy.tile_cost());
  return absl::OkStatus();
}

absl::Status RunRange(const KernelCall& call) {
  WithWideType(call.output().type, [&]<typename Wide>(Wide) {
    const Wide start = call.Read<Wide>(0)[0];
    const Wide delta = call.Read<Wide>(2)[0];
    const ElementWriter<Wide> output = call.Write<Wide>();
    for (int64_t i = 0, count = call.output().count(); i < count; ++i) {
      output.Set(i, start + static_cast<Wide>(i) * delta);
    }
  });
  return absl::OkStatus();
}

absl::Status RunOneHot(const KernelCall& call, Region /*whole*/) {
  const size_t size = SizeOf(call.output().type);
  const auto [outer, depth, inner] =
      AroundAxis(call.output().dims, call.params<OneHotParams>().axis);
  // As doubles, so that a huge unsigned index does not turn negative.
  const ElementReader<double> indices = call.Read<double>();
  for (int64_t i = 0; i < outer * inner; ++i) {
    const double index = std::trunc(indices[i]);
    if (index >= static_cast<double>(-depth) && index < static_cast<double>(depth)) {
      const int64_t row = i / inner * depth + WrapAxis(static_cast<int64_t>(index), depth);
      CopyBytes(call.Out() + (row * inner + i % inner) * size, call.In(2) + size, size);
    }
  }
  return absl::OkStatus();
}

// Any diagonal past this is outside every matrix.
int64_t LimitedDiagonal(int64_t k) { return std::clamp(k, -kMaxTensorBytes, kMaxTensorBytes); }

absl::Status RunEyeLike(const KernelCall& call, Region /*whole*/) {
  const int64_t k = LimitedDiagonal(call.params<EyeLikeParams>().k);
  const int64_t columns = call.output().dims[1];
  for (int64_t row = 0; row < call.output().dims[0]; ++row) {
    if (row + k >= 0 && row + k < columns) call.Write<int64_t>().Set(row * columns + row + k, 1);
  }
  return absl::OkStatus();
}

absl::Status RunTrilu(const KernelCall& call, Region /*whole*/) {
  const size_t size = SizeOf(call.input().type);
  const bool upper = call.params<TriluParams>().upper;
  const int64_t k = call.has_input(1) ? LimitedDiagonal(call.Read<int64_t>(1)[0]) : 0;
  const auto [matrices, rows, columns] = AroundAxis(call.input().dims, -2);
  for (int64_t row = 0; row < matrices * rows; ++row) {
    const int64_t border = std::clamp<int64_t>(row % rows + k + (upper ? 0 : 1), 0, columns);
    const size_t offset = (row * columns + (upper ? border : 0)) * size;
    std::memcpy(call.Out() + offset, call.In() + offset,
                (upper ? columns - border : border) * size);
  }
  return absl::OkStatus();
}

}  // namespace

void AddReferenceGeneratingKernels(KernelList& kernels) {
  kernels.push_back(
      {.op = op::kConstantOfShape, .estimate = EstimateCopy, .bind = BindConstantOfShape});
  kernels.push_back({.op = op::kRange, .run = RunRange});
  kernels.push_back({.op = op::kOneHot,
                     .estimate = EstimateCopy,
                     .bind = BindOnFilled<RunOneHot, /*kSource=*/2>});
  kernels.push_back(
      {.op = op::kEyeLike, .estimate = EstimateCopy, .bind = BindOnFilled<RunEyeLike>});
  kernels.push_back({.op = op::kTrilu, .estimate = EstimateCopy, .bind = BindOnFilled<RunTrilu>});
}

}  // namespace strop
