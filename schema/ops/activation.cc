#include "schema/ops/activation.h"

#include <algorithm>
#include <cmath>
#include <numbers>

#include "schema/support/portable_math.h"

namespace strop {
namespace {

// Unlike std::clamp, allows low > high, which gives high.
double ClampTo(double x, double low, double high) { return std::min(std::max(x, low), high); }

}  // namespace

double Activation::Apply(double x) const {
  switch (kind) {
    case Kind::kNone:
      return x;
    case Kind::kRelu:
      return std::max(x, 0.0);
    case Kind::kClip:
      return ClampTo(x, alpha, beta);
    case Kind::kLeakyRelu:
      return x < 0 ? alpha * x : x;
    case Kind::kElu:
      return x < 0 ? alpha * portable::Expm1(x) : x;
    case Kind::kHardSigmoid:
      return ClampTo(alpha * x + beta, 0, 1);
    case Kind::kHardSwish:
      return x * ClampTo(x / 6 + 0.5, 0, 1);
    case Kind::kSigmoid:
      return 1 / (1 + portable::Exp(-x));
    case Kind::kTanh:
      return portable::Tanh(x);
    case Kind::kSilu:
      return x / (1 + portable::Exp(-x));
    case Kind::kGelu:
      return x / 2 * portable::Erfc(-x / std::numbers::sqrt2);
    case Kind::kGeluTanh:
      return x / 2 *
             (1 + portable::Tanh(std::sqrt(2 / std::numbers::pi) * (x + 0.044715 * x * x * x)));
  }
  return x;
}

}  // namespace strop
