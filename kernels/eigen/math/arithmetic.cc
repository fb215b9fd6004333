// Elementwise operators with several inputs, which broadcast.
#include <algorithm>
#include <cmath>
#include <functional>

#include "kernels/core/cost.h"
#include "kernels/eigen/math/broadcaster.h"
#include "kernels/eigen/math/families.h"
#include "kernels/eigen/math/stream_functions.h"
#include "schema/graph/op_def.h"
#include "schema/ops/math/activations.h"
#include "schema/ops/math/elementwise.h"

namespace strop {
namespace {

using lanes::Lanes;

// The cost of the C library's powf, in simple operations.
constexpr int64_t kPowCost = 16;
// Each number of inputs is a separate instantiation, so only a few are supported.
constexpr size_t kMostVariadicInputs = 4;

// Combines input 0 with the inputs kLater, from left to right.
template <typename Combine, size_t... kLater>
void CombineStreams(const lanes::Stream* inputs, float* y, int64_t count) {
  const auto fold = [](Lanes result, auto... later) {
    ((result = Combine()(result, later)), ...);
    return result;
  };
  lanes::Map(y, count, fold, inputs[0], inputs[kLater]...);
}

void PowerOfStreams(const lanes::Stream* inputs, float* y, int64_t count) {
  for (int64_t i = 0; i < count; ++i) y[i] = std::pow(*(inputs[0] + i), *(inputs[1] + i));
}

constexpr auto kSmaller = [](Lanes a, Lanes b) { return Min(a, b); };
constexpr auto kLarger = [](Lanes a, Lanes b) { return Max(a, b); };
constexpr auto kLeak = [](Lanes x, Lanes slope) { return Select(x < 0, x * slope, x); };

using NamedLoop = std::pair<OpId, StreamFunction>;
constexpr std::array<NamedLoop, 7> kBinaryLoops = {{
    {op::kAdd, CombineStreams<std::plus<>, 1>},
    {op::kSub, CombineStreams<std::minus<>, 1>},
    {op::kMul, CombineStreams<std::multiplies<>, 1>},
    {op::kDiv, CombineStreams<std::divides<>, 1>},
    {op::kPRelu, CombineStreams<decltype(kLeak), 1>},
    {op::kMin, CombineStreams<decltype(kSmaller), 1>},
    {op::kMax, CombineStreams<decltype(kLarger), 1>},
}};

absl::Status BindBinary(const Problem& problem, Binder& binder) {
  return BindBroadcasting(problem, BinaryStreamFunction(problem.op->id), 1, binder);
}

absl::StatusOr<double> EstimateVariadic(const Problem& problem, const Target& target) {
  if (problem.inputs.size() > kMostVariadicInputs) {
    return Unsupported("it takes at most ", kMostVariadicInputs, " inputs");
  }
  return UsualSeconds(problem, Backend::kEigen, target);
}

template <typename Combine>
absl::Status BindVariadic(const Problem& problem, Binder& binder) {
  constexpr std::array<StreamFunction, kMostVariadicInputs> kByInputCount = {
      CombineStreams<Combine>, CombineStreams<Combine, 1>, CombineStreams<Combine, 1, 2>,
      CombineStreams<Combine, 1, 2, 3>};
  return BindBroadcasting(problem, kByInputCount[problem.inputs.size() - 1], 1, binder);
}

template <typename Combine>
KernelDef VariadicKernel(OpId op, Combine /*combine*/) {
  return {.op = op, .estimate = EstimateVariadic, .bind = BindVariadic<Combine>};
}

// Set so that the kernel for simple exponents wins over this one, and the reference loses.
absl::StatusOr<double> EstimateGeneralPow(const Problem& problem, const Target& target) {
  STROP_ASSIGN_OR_RETURN(const double usual, EstimateAllFloat32(problem, target));
  return (usual + UsualSeconds(problem, Backend::kReference, target)) / 2;
}

absl::Status BindGeneralPow(const Problem& problem, Binder& binder) {
  return BindBroadcasting(problem, PowerOfStreams, kPowCost, binder);
}

}  // namespace

StreamFunction BinaryStreamFunction(OpId op) {
  return std::ranges::find(kBinaryLoops, op, &NamedLoop::first)->second;
}

void AddEigenArithmeticKernels(KernelList& kernels) {
  for (const OpId op : OpIds{op::kAdd, op::kSub, op::kMul, op::kDiv, op::kPRelu}) {
    kernels.push_back({.op = op, .bind = BindBinary});
  }
  const KernelList table = {
      VariadicKernel(op::kSum, std::plus()),
      VariadicKernel(op::kMin, kSmaller),
      VariadicKernel(op::kMax, kLarger),
      {.op = op::kPow, .estimate = EstimateGeneralPow, .bind = BindGeneralPow},
  };
  kernels.insert(kernels.end(), table.begin(), table.end());
}

}  // namespace strop
