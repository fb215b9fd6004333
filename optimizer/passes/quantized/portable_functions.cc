#include "optimizer/passes/quantized/portable_functions.h"

#include <algorithm>
#include <array>
#include <cmath>
#include <numbers>

#include "schema/graph/op_def.h"
#include "schema/support/portable_math.h"

// These call only those functions of libm whose results IEEE 754 fixes to the bit: square roots,
// remainders and special cases.

#include "schema/ops/math/activations.h"
#include "schema/ops/math/elementwise.h"

namespace strop {
namespace portable {
namespace {

constexpr double kPi = std::numbers::pi;

// log(1 + x). The factor x / (sum - 1) corrects for the rounding of 1 + x.
double Log1p(double x) {
  const double sum = 1 + x;
  return sum == 1 || std::isinf(x) ? x : Log(sum) * (x / (sum - 1));
}

double Softplus(double x) { return std::max(x, 0.0) + Log1p(Exp(-std::abs(x))); }

// sin(x + 2 pi * turns), for an x that is a float32.
double ShiftedSin(double x, double turns) {
  // Range reduction: 1 / (2 pi) in pieces of 24 bits, so that x times each piece is exact, and so
  // is its fractional part.
  constexpr auto kPieces =
      std::to_array<double>({0x28be60p-24, 0xdb9391p-48, 0x054a7fp-72, 0x09d5f4p-96, 0x7d4d37p-120,
                             0x7036d8p-144, 0xa5664fp-168, 0x10e410p-192});
  for (const double piece : kPieces) turns += std::remainder(x * piece, 1);
  const double angle = 2 * kPi * std::remainder(turns, 1);
  double sum = 1;
  for (int even = 30; even > 0; even -= 2) sum = 1 - sum * angle * angle / (even * (even + 1));
  return angle * sum;
}

double Sin(double x) { return ShiftedSin(x, 0); }
double Cos(double x) { return ShiftedSin(x, 0.25); }

double Atan(double x) {
  if (std::abs(x) > 1) return std::copysign(kPi / 2, x) - Atan(1 / x);
  // Halve the angle twice, so that the Taylor series converges quickly.
  for (int halving = 0; halving < 2; ++halving) x /= 1 + std::sqrt(1 + x * x);
  double sum = 0;
  for (int odd = 25; odd > 0; odd -= 2) sum = 1.0 / odd - x * x * sum;
  return 4 * x * sum;
}

double Asinh(double x) {
  if (std::isinf(x)) return x;
  return std::copysign(Log1p(std::abs(x) + x * x / (1 + std::sqrt(1 + x * x))), x);
}

double Pow(double x, double y) {
  const bool is_special = x == 0 || y == 0 || !std::isfinite(x) || !std::isfinite(y);
  if (is_special || (x < 0 && y != std::floor(y))) return std::pow(x, y);
  const double magnitude = Exp(y * Log(std::abs(x)));
  return x < 0 && std::fmod(y, 2) != 0 ? -magnitude : magnitude;
}

struct UnaryFunction {
  OpId op;
  double (*apply)(double x, const Params& params);
};

constexpr auto kUnaryFunctions = std::to_array<UnaryFunction>({
    {op::kAcos, [](double x, const Params&) { return 2 * Atan(std::sqrt((1 - x) / (1 + x))); }},
    {op::kAcosh,
     [](double x, const Params&) { return Log(x + std::sqrt(x - 1) * std::sqrt(x + 1)); }},
    {op::kAsin, [](double x, const Params&) { return Atan(x / std::sqrt(1 - x * x)); }},
    {op::kAsinh, [](double x, const Params&) { return Asinh(x); }},
    {op::kAtan, [](double x, const Params&) { return Atan(x); }},
    {op::kAtanh, [](double x, const Params&) { return (Log1p(x) - Log1p(-x)) / 2; }},
    {op::kCelu,
     [](double x, const Params& params) {
       const double alpha = params.Get<AlphaParams>().alpha;
       return x > 0 ? x : alpha * Expm1(x / alpha);
     }},
    {op::kCos, [](double x, const Params&) { return Cos(x); }},
    {op::kCosh, [](double x, const Params&) { return (Exp(x) + Exp(-x)) / 2; }},
    {op::kMish, [](double x, const Params&) { return x * Tanh(Softplus(x)); }},
    {op::kSelu,
     [](double x, const Params& params) {
       const auto& [alpha, gamma] = params.Get<SeluParams>();
       return gamma * (x > 0 ? x : alpha * Expm1(x));
     }},
    {op::kSin, [](double x, const Params&) { return Sin(x); }},
    {op::kSinh, [](double x, const Params&) { return (Expm1(x) - Expm1(-x)) / 2; }},
    {op::kSoftplus, [](double x, const Params&) { return Softplus(x); }},
    {op::kSwish,
     [](double x, const Params& params) {
       return x / (1 + Exp(-params.Get<AlphaParams>().alpha * x));
     }},
    {op::kTan, [](double x, const Params&) { return Sin(x) / Cos(x); }},
});

}  // namespace
}  // namespace portable

std::optional<Tensor> EvaluatePortably(const Node& node, absl::Span<const Tensor> inputs) {
  const auto* unary =
      std::ranges::find(portable::kUnaryFunctions, OpId(node.op->id), &portable::UnaryFunction::op);
  const bool is_power = node.Is(op::kPow);
  if (!is_power && unary == portable::kUnaryFunctions.end()) return std::nullopt;
  const Tensor& longest = *std::ranges::max_element(inputs, {}, &Tensor::count);
  Tensor result = Tensor::Allocate(DataType::kF32, longest.dims());
  for (int64_t i = 0; i < result.count(); ++i) {
    const auto operand = [&](int input) {
      return inputs[input].data<float>()[i % inputs[input].count()];
    };
    result.mutable_data<float>()[i] = static_cast<float>(
        is_power ? portable::Pow(operand(0), operand(1)) : unary->apply(operand(0), node.params));
  }
  return result;
}

}  // namespace strop
