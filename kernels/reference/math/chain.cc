#include "schema/ops/math/chain.h"

#include <array>
#include <cmath>

#include "kernels/reference/math/arithmetic.h"
#include "kernels/reference/math/families.h"
#include "schema/support/portable_math.h"

namespace strop {
namespace {

double ApplyChainStep(const ChainStep& step, double a, double b) {
  using enum ChainStep::Op;
  switch (step.op) {
    case kAdd:
      return a + b;
    case kSub:
      return a - b;
    case kMul:
      return a * b;
    case kDiv:
      return a / b;
    case kMin:
      return wide::Min(a, b);
    case kMax:
      return wide::Max(a, b);
    case kPRelu:
      return a < 0 ? a * b : a;
    case kNeg:
      return -a;
    case kAbs:
      return std::abs(a);
    case kSqrt:
      return std::sqrt(a);
    case kReciprocal:
      return 1 / a;
    case kExp:
      return portable::Exp(a);
    case kLog:
      return portable::Log(a);
    case kErf:
      return portable::Erf(a);
    case kSin:
      return std::sin(a);
    case kCos:
      return std::cos(a);
    case kActivation:
      break;
  }
  return step.activation.Apply(a);
}

absl::Status RunReferenceChain(const KernelCall& call) {
  const auto& chain = call.params<Chain>();
  const Dims& dims = call.output().dims;
  std::array<Dims, Chain::kMostInputs> strides;
  for (size_t i = 0; i < call.inputs.size(); ++i)
    strides[i] = BroadcastStrides(call.input(i).dims, dims);
  std::array<float, Chain::kMostInputs + Chain::kMostSteps> values{};
  Dims index(dims.size(), 0);
  for (int64_t i = 0, count = call.output().count(); i < count; ++i, NextIndex(index, dims)) {
    size_t next = 0;
    for (; next < call.inputs.size(); ++next) {
      values[next] = static_cast<float>(call.Read<double>(next)[OffsetOf(index, strides[next])]);
    }
    for (const ChainStep& step : chain.steps) {
      values[next++] = static_cast<float>(ApplyChainStep(step, values[step.a], values[step.b]));
    }
    call.Write<double>().Set(i, values[next - 1]);
  }
  return absl::OkStatus();
}

}  // namespace

void AddReferenceChainKernel(KernelList& kernels) {
  kernels.push_back({.op = op::kElementwiseChain, .run = RunReferenceChain});
}

}  // namespace strop
