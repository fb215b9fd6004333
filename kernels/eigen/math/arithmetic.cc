// Elementwise operators with several inputs, which broadcast.
#include <cmath>
#include <functional>

#include "kernels/core/cost.h"
#include "kernels/eigen/math/broadcaster.h"
#include "kernels/eigen/math/groups.h"

namespace strop {
namespace {

using lanes::Lanes;

// The C library's powf, in simple operations.
constexpr int64_t kPowCost = 16;

// Combines input 0 with the inputs kLater, from left to right.
template <typename Combine, size_t... kLater>
void CombineStreams(const Broadcaster::Streams& inputs, float* y, int64_t count) {
  const auto fold = [](Lanes result, auto... later) {
    ((result = Combine()(result, later)), ...);
    return result;
  };
  lanes::Map(y, count, fold, inputs[0], inputs[kLater]...);
}

void PowerOfStreams(const Broadcaster::Streams& inputs, float* y, int64_t count) {
  for (int64_t i = 0; i < count; ++i) y[i] = std::pow(*(inputs[0] + i), *(inputs[1] + i));
}

Kernel BroadcastingKernel(const Problem& problem, Broadcaster::Function function, int64_t cost) {
  std::vector<Dims> shapes;
  shapes.reserve(problem.inputs.size());
  for (const Operand& input : problem.inputs) shapes.push_back(input.dims);
  const Broadcaster broadcaster(shapes, problem.output().dims, function, cost);
  return {.run = [broadcaster](const KernelCall& call) {
    broadcaster.Run(call.inputs, call.Out<float>());
    return absl::OkStatus();
  }};
}

template <typename Combine>
KernelDef BinaryKernel(absl::string_view op, Combine /*combine*/) {
  return {.op = op, .prepare = [](const Problem& problem, WeightCache&) -> absl::StatusOr<Kernel> {
            return BroadcastingKernel(problem, CombineStreams<Combine, 1>, 1);
          }};
}

absl::StatusOr<double> EstimateVariadic(const Problem& problem) {
  if (problem.inputs.size() > Broadcaster::kMostInputs) {
    return Unsupported("it takes at most ", Broadcaster::kMostInputs, " inputs");
  }
  return UsualSeconds(problem, Backend::kEigen);
}

template <typename Combine>
absl::StatusOr<Kernel> PrepareVariadic(const Problem& problem, WeightCache& /*weights*/) {
  constexpr std::array<Broadcaster::Function, Broadcaster::kMostInputs> kByInputCount = {
      CombineStreams<Combine>, CombineStreams<Combine, 1>, CombineStreams<Combine, 1, 2>,
      CombineStreams<Combine, 1, 2, 3>};
  return BroadcastingKernel(problem, kByInputCount[problem.inputs.size() - 1], 1);
}

template <typename Combine>
KernelDef VariadicKernel(absl::string_view op, Combine /*combine*/) {
  return {.op = op, .estimate = EstimateVariadic, .prepare = PrepareVariadic<Combine>};
}

// Dearer than the kernel for simple exponents, and cheaper than the reference.
absl::StatusOr<double> EstimateGeneralPow(const Problem& problem) {
  STROP_ASSIGN_OR_RETURN(const double usual, EstimateAllFloat32(problem));
  return (usual + UsualSeconds(problem, Backend::kReference)) / 2;
}

absl::StatusOr<Kernel> PrepareGeneralPow(const Problem& problem, WeightCache& /*weights*/) {
  return BroadcastingKernel(problem, PowerOfStreams, kPowCost);
}

}  // namespace

void AddEigenArithmeticKernels(KernelList& kernels) {
  const KernelList table = {
      BinaryKernel("Add", std::plus()),
      BinaryKernel("Sub", std::minus()),
      BinaryKernel("Mul", std::multiplies()),
      BinaryKernel("Div", std::divides()),
      BinaryKernel("PRelu", [](Lanes x, Lanes slope) { return Select(x < 0, x * slope, x); }),
      VariadicKernel("Sum", std::plus()),
      VariadicKernel("Min", [](Lanes a, Lanes b) { return Min(a, b); }),
      VariadicKernel("Max", [](Lanes a, Lanes b) { return Max(a, b); }),
      {.op = "Pow", .estimate = EstimateGeneralPow, .prepare = PrepareGeneralPow},
  };
  kernels.insert(kernels.end(), table.begin(), table.end());
}

}  // namespace strop
