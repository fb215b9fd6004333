#include "kernels/eigen/activation.h"

#include <cmath>
#include <numbers>

#include "kernels/eigen/math/erf.h"
#include "kernels/eigen/math/lanes.h"

namespace strop {

void ApplyActivation(const Activation& activation, const float* input, float* output,
                     int64_t count) {
  using lanes::Lanes;
  const auto map = [&](auto function) { lanes::Map(output, count, function, input); };
  const Lanes alpha = activation.alpha;
  const Lanes beta = activation.beta;
  switch (activation.kind) {
    case Activation::Kind::kNone:
      if (input != output) std::copy_n(input, count, output);
      return;
    case Activation::Kind::kRelu:
      return map([](Lanes x) { return AtLeast(x, 0); });
    case Activation::Kind::kClip: {
      // A bound that is NaN does not bind.
      const Lanes low = std::fmax(activation.alpha, -lanes::kInfinity);
      const Lanes high = std::fmin(activation.beta, lanes::kInfinity);
      return map([=](Lanes x) { return Clamp(x, low, high); });
    }
    case Activation::Kind::kLeakyRelu:
      return map([=](Lanes x) { return Select(x < 0, alpha * x, x); });
    case Activation::Kind::kElu:
      return map([=](Lanes x) { return Select(x < 0, alpha * (Exp(x) - 1), x); });
    case Activation::Kind::kHardSigmoid:
      return map([=](Lanes x) { return Clamp(alpha * x + beta, 0, 1); });
    case Activation::Kind::kHardSwish:
      return map([](Lanes x) { return x * Clamp(x * (1.0 / 6) + 0.5, 0, 1); });
    case Activation::Kind::kSigmoid:
      // In a form that does not overflow where the result is subnormal.
      return map([](Lanes x) {
        const Lanes power = Exp(-Abs(x));
        return Select(0 < x, 1, power) / (1 + power);
      });
    case Activation::Kind::kTanh:
      return map([](Lanes x) { return Tanh(x); });
    case Activation::Kind::kSilu:
      return map([](Lanes x) { return x / (1 + Exp(-x)); });
    case Activation::Kind::kGelu:
      return map([](Lanes x) { return x * 0.5 * (1 + Erf(x * (1 / std::numbers::sqrt2))); });
    case Activation::Kind::kGeluTanh: {
      // (1 + tanh(u)) / 2 = 1 / (1 + exp(-2u)), which does not cancel for negative u.
      constexpr double kLinear = -2 * std::numbers::sqrt2 * std::numbers::inv_sqrtpi;
      constexpr double kCubic = kLinear * 0.044715;
      return map([](Lanes x) { return x / (1 + Exp(x * (kLinear + kCubic * x * x))); });
    }
  }
}

}  // namespace strop
