#include "schema/ops/activation.h"

#include <algorithm>
#include <array>
#include <cmath>
#include <numbers>

#include "schema/ops/op_def.h"
#include "schema/support/portable_math.h"

namespace strop {
namespace {

// In the order of Activation::Kind.
constexpr std::array<absl::string_view, 12> kActivationNames = {
    "",          "Relu",    "Clip", "LeakyRelu", "Elu",  "HardSigmoid",
    "HardSwish", "Sigmoid", "Tanh", "Silu",      "Gelu", "GeluTanh"};

// Unlike std::clamp, allows low > high, which gives high.
double ClampTo(double x, double low, double high) { return std::min(std::max(x, low), high); }

}  // namespace

std::vector<AttributeDef> Activation::AttributeDefs() {
  return {OneOf("activation", {kActivationNames.begin(), kActivationNames.end()}),
          Defaulted("activation_alpha", 0.0F), Defaulted("activation_beta", 0.0F)};
}

Activation Activation::From(const Attributes& attrs) {
  const auto* name =
      std::find(kActivationNames.begin(), kActivationNames.end(), attrs.String("activation"));
  return {static_cast<Kind>(name - kActivationNames.begin()), attrs.Float("activation_alpha"),
          attrs.Float("activation_beta")};
}

void Activation::StoreIn(Attributes& attrs) const {
  attrs.Set("activation", std::string(kActivationNames[static_cast<int>(kind)]));
  attrs.Set("activation_alpha", alpha);
  attrs.Set("activation_beta", beta);
}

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
