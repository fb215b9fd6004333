// Elementwise operators that read one tensor.
#include <cmath>

#include "kernels/core/cost.h"
#include "kernels/core/parallel.h"
#include "kernels/eigen/activation.h"
#include "kernels/eigen/math/erf.h"
#include "kernels/eigen/math/families.h"
#include "kernels/eigen/math/lanes.h"
#include "kernels/eigen/math/stream_functions.h"
#include "schema/graph/op_def.h"
#include "schema/ops/activation.h"
#include "schema/ops/math/activations.h"
#include "schema/ops/math/elementwise.h"

namespace strop {
namespace {

using lanes::Lanes;
namespace packets = lanes::packets;

absl::Status MapShares(const KernelCall& call, int64_t cost,
                       absl::FunctionRef<void(const float*, float*, int64_t)> map) {
  ParallelFor(call.output().count(), cost, [&](Share share) {
    map(call.In<float>() + share.begin, call.Out<float>() + share.begin, share.end - share.begin);
  });
  return absl::OkStatus();
}

template <int64_t kCost, typename Function>
absl::Status RunMap(const KernelCall& call, Function function) {
  return MapShares(call, kCost, [&](const float* x, float* y, int64_t count) {
    lanes::Map(y, count, function, x);
  });
}

absl::Status Activate(const KernelCall& call, const Activation& activation) {
  using enum Activation::Kind;
  const Activation::Kind kind = activation.kind;
  const bool piecewise = kind == kRelu || kind == kClip || kind == kLeakyRelu ||
                         kind == kHardSigmoid || kind == kHardSwish;
  return MapShares(
      call, piecewise ? 1 : kTranscendentalCost,
      [&](const float* x, float* y, int64_t count) { ApplyActivation(activation, x, y, count); });
}

absl::StatusOr<double> EstimateActivation(const Problem& problem) {
  if (!UnaryActivation(problem.op->id, problem.params)) return Unsupported("alpha is not 1");
  return UsualSeconds(problem, Backend::kEigen);
}

absl::StatusOr<Kernel> PrepareActivation(const Problem& problem, WeightCache& /*weights*/) {
  const Activation activation = UnaryActivation(problem.op->id, problem.params).value();
  return Kernel{.run = [=](const KernelCall& call) { return Activate(call, activation); }};
}

absl::Status RunEigenClip(const KernelCall& call) {
  return Activate(
      call, {Activation::Kind::kClip, call.has_input(1) ? *call.In<float>(1) : -lanes::kInfinity,
             call.has_input(2) ? *call.In<float>(2) : lanes::kInfinity});
}

// The exponent, if it is a constant for which there is a short cut.
std::optional<double> SimpleExponent(const Problem& problem) {
  const Constant& exponent = problem.input(1).constant;
  if (!exponent || exponent.count() != 1) return std::nullopt;
  const double value = exponent.Load().ToDoubles().front();
  if (value == 2 || value == 3 || value == 0.5) return value;
  return std::nullopt;
}

absl::StatusOr<double> EstimateSimplePow(const Problem& problem) {
  if (!SimpleExponent(problem)) return Unsupported("the exponent is not a constant 2, 3 or 0.5");
  return UsualSeconds(problem, Backend::kEigen);
}

absl::StatusOr<Kernel> PrepareSimplePow(const Problem& problem, WeightCache& /*weights*/) {
  const double exponent = SimpleExponent(problem).value();
  return Kernel{.run = [=](const KernelCall& call) {
    if (exponent == 2) return RunMap<1>(call, [](Lanes x) { return x * x; });
    if (exponent == 3) return RunMap<1>(call, [](Lanes x) { return x * x * x; });
    // Unlike the square root, the power takes -0 to 0 and -infinity to infinity.
    return RunMap<1>(call,
                     [](Lanes x) { return Sqrt(Select(Equal(x, -lanes::kInfinity), -x, x + 0)); });
  }};
}

// `usual`, except in the lanes of `rare`, which get exact(x) from the C library.
Lanes ExceptWhere(lanes::Mask rare, float (*exact)(float), Lanes x, Lanes usual) {
  if (!rare.Any()) return usual;
  std::array<float, lanes::kWidth> values = x.ToArray();
  for (float& value : values) value = exact(value);
  return Select(rare, Lanes::Load(values.data()), usual);
}

// Eigen's log treats a subnormal number as the smallest normal one.
Lanes FullRangeLog(Lanes x) {
  return ExceptWhere((0 < x) & (x < std::numeric_limits<float>::min()), logf, x,
                     packets::plog(x.packet));
}

Lanes VectorSoftplus(Lanes x) { return AtLeast(x, 0) + Log1p(Exp(-Abs(x))); }

struct UnaryLoop {
  OpId op;
  StreamFunction function;
  int64_t cost;
};

template <typename Function>
constexpr UnaryLoop MakeUnaryLoop(OpId op, Function /*function*/, int64_t cost = 1) {
  return {
      op,
      [](const lanes::Stream* x, float* y, int64_t count) { lanes::Map(y, count, Function(), *x); },
      cost};
}

constexpr std::array kUnaryLoops = {
    MakeUnaryLoop(op::kAbs, [](Lanes x) { return Abs(x); }),
    MakeUnaryLoop(op::kNeg, [](Lanes x) { return -x; }),
    MakeUnaryLoop(op::kSqrt, [](Lanes x) { return Sqrt(x); }),
    MakeUnaryLoop(op::kReciprocal, [](Lanes x) { return 1 / x; }),
    MakeUnaryLoop(op::kSoftsign, [](Lanes x) { return x / (1 + Abs(x)); }),
    MakeUnaryLoop(op::kSign, [](Lanes x) { return Select(0 < x, 1, Select(x < 0, -1, x)); }),
    MakeUnaryLoop(op::kFloor, [](Lanes x) -> Lanes { return packets::pfloor(x.packet); }),
    MakeUnaryLoop(op::kCeil, [](Lanes x) -> Lanes { return packets::pceil(x.packet); }),
    MakeUnaryLoop(op::kRound, [](Lanes x) -> Lanes { return packets::print(x.packet); }),
    MakeUnaryLoop(
        op::kExp, [](Lanes x) { return Exp(x); }, kTranscendentalCost),
    MakeUnaryLoop(
        op::kLog, [](Lanes x) { return FullRangeLog(x); }, kTranscendentalCost),
    MakeUnaryLoop(
        op::kErf, [](Lanes x) { return Erf(x); }, kTranscendentalCost),
    MakeUnaryLoop(
        op::kSin, [](Lanes x) { return Sin(x); }, kTranscendentalCost),
    MakeUnaryLoop(
        op::kCos, [](Lanes x) { return Cos(x); }, kTranscendentalCost),
    MakeUnaryLoop(
        op::kSoftplus, [](Lanes x) { return VectorSoftplus(x); }, kTranscendentalCost),
    MakeUnaryLoop(
        op::kMish, [](Lanes x) { return x * Tanh(VectorSoftplus(x)); }, kTranscendentalCost),
};

const UnaryLoop& UnaryLoopOf(OpId op) {
  return *std::ranges::find(kUnaryLoops, op, &UnaryLoop::op);
}

absl::StatusOr<Kernel> PrepareUnaryLoop(const Problem& problem, WeightCache& /*weights*/) {
  return Kernel{.run = [loop = UnaryLoopOf(problem.op->id)](const KernelCall& call) {
    return MapShares(call, loop.cost, [&](const float* x, float* y, int64_t count) {
      const lanes::Stream stream{x};
      loop.function(&stream, y, count);
    });
  }};
}

}  // namespace

StreamFunction UnaryStreamFunction(OpId op) { return UnaryLoopOf(op).function; }

void AddEigenUnaryKernels(KernelList& kernels) {
  for (const OpId op : OpIds{op::kRelu, op::kLeakyRelu, op::kElu, op::kHardSigmoid, op::kHardSwish,
                             op::kSigmoid, op::kTanh, op::kSwish, op::kGelu}) {
    kernels.push_back({.op = op, .estimate = EstimateActivation, .prepare = PrepareActivation});
  }
  for (const UnaryLoop& loop : kUnaryLoops) {
    kernels.push_back({.op = loop.op, .prepare = PrepareUnaryLoop});
  }
  const KernelList table = {
      {.op = op::kClip, .run = RunEigenClip},
      {.op = op::kPow,
       .variant = "simple",
       .estimate = EstimateSimplePow,
       .prepare = PrepareSimplePow},
  };
  kernels.insert(kernels.end(), table.begin(), table.end());
}

}  // namespace strop
