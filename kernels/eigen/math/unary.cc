// Elementwise operators that read one tensor.
#include <cmath>

#include "kernels/core/binder.h"
#include "kernels/core/cost.h"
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

struct UnaryLoop {
  OpId op;
  StreamFunction function;
  int64_t cost;

  void Run(const KernelCall& call, Region elements) const {
    const lanes::Stream x{call.In<float>() + elements.begin};
    function(&x, call.Out<float>() + elements.begin, elements.end - elements.begin);
  }

  absl::Status Bind(const Problem& problem, Binder& binder) const {
    binder.AddPhase<&UnaryLoop::Run>(this, problem.output().count(), cost);
    return absl::OkStatus();
  }
};

template <typename Function>
constexpr UnaryLoop MakeUnaryLoop(OpId op, Function /*function*/, int64_t cost = 1) {
  return {
      op,
      [](const lanes::Stream* x, float* y, int64_t count) { lanes::Map(y, count, Function(), *x); },
      cost};
}

void Activate(const Activation& activation, const KernelCall& call, Region elements) {
  ApplyActivation(activation, call.In<float>() + elements.begin, call.Out<float>() + elements.begin,
                  elements.end - elements.begin);
}

absl::StatusOr<double> EstimateActivation(const Problem& problem, const Target& target) {
  if (!UnaryActivation(problem.op->id, problem.params)) return Unsupported("alpha is not 1");
  return UsualSeconds(problem, Backend::kEigen, target);
}

absl::Status BindActivation(const Problem& problem, Binder& binder) {
  const Activation activation = UnaryActivation(problem.op->id, problem.params).value();
  using enum Activation::Kind;
  const Activation::Kind kind = activation.kind;
  const bool piecewise = kind == kRelu || kind == kClip || kind == kLeakyRelu ||
                         kind == kHardSigmoid || kind == kHardSwish;
  binder.AddPhase<Activate>(binder.Keep(activation), problem.output().count(),
                            piecewise ? 1 : kTranscendentalCost);
  return absl::OkStatus();
}

void RunEigenClip(const KernelCall& call, Region elements) {
  Activate({Activation::Kind::kClip, call.has_input(1) ? *call.In<float>(1) : -lanes::kInfinity,
            call.has_input(2) ? *call.In<float>(2) : lanes::kInfinity},
           call, elements);
}

constexpr UnaryLoop kSquareLoop = MakeUnaryLoop(op::kPow, [](Lanes x) { return x * x; });
constexpr UnaryLoop kCubeLoop = MakeUnaryLoop(op::kPow, [](Lanes x) { return x * x * x; });
// Unlike the square root, the power takes -0 to 0 and -infinity to infinity.
constexpr UnaryLoop kHalfPowerLoop = MakeUnaryLoop(
    op::kPow, [](Lanes x) { return Sqrt(Select(Equal(x, -lanes::kInfinity), -x, x + 0)); });

// Null unless the exponent is a constant for which there is a short cut.
const UnaryLoop* SimplePowerLoop(const Problem& problem) {
  const Operand& exponent = problem.input(1);
  if (!exponent.constant || exponent.count() != 1) return nullptr;
  const double value = exponent.ReadKnown<double>()[0];
  if (value == 2) return &kSquareLoop;
  if (value == 3) return &kCubeLoop;
  return value == 0.5 ? &kHalfPowerLoop : nullptr;
}

absl::StatusOr<double> EstimateSimplePow(const Problem& problem, const Target& target) {
  if (SimplePowerLoop(problem) == nullptr) {
    return Unsupported("the exponent is not a constant 2, 3 or 0.5");
  }
  return UsualSeconds(problem, Backend::kEigen, target);
}

absl::Status BindSimplePow(const Problem& problem, Binder& binder) {
  return SimplePowerLoop(problem)->Bind(problem, binder);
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

absl::Status BindUnaryLoop(const Problem& problem, Binder& binder) {
  return UnaryLoopOf(problem.op->id).Bind(problem, binder);
}

}  // namespace

StreamFunction UnaryStreamFunction(OpId op) { return UnaryLoopOf(op).function; }

void AddEigenUnaryKernels(KernelList& kernels) {
  for (const OpId op : OpIds{op::kRelu, op::kLeakyRelu, op::kElu, op::kHardSigmoid, op::kHardSwish,
                             op::kSigmoid, op::kTanh, op::kSwish, op::kGelu}) {
    kernels.push_back({.op = op, .estimate = EstimateActivation, .bind = BindActivation});
  }
  for (const UnaryLoop& loop : kUnaryLoops) {
    kernels.push_back({.op = loop.op, .bind = BindUnaryLoop});
  }
  const KernelList table = {
      {.op = op::kClip, .bind = BindElements<RunEigenClip>},
      {.op = op::kPow, .variant = "simple", .estimate = EstimateSimplePow, .bind = BindSimplePow},
  };
  kernels.insert(kernels.end(), table.begin(), table.end());
}

}  // namespace strop
