// Elementwise operators with one input.
#include <algorithm>
#include <bit>
#include <climits>
#include <cmath>

#include "kernels/core/parallel.h"
#include "kernels/reference/math/arithmetic.h"
#include "kernels/reference/math/families.h"
#include "schema/ops/math/activations.h"
#include "schema/ops/math/cast.h"
#include "schema/ops/op_def.h"

namespace strop {
namespace {

// Reading, converting and writing one element, for ParallelFor.
constexpr int64_t kMappedElementCost = 8;

template <typename Wide>
absl::Status MapElements(const KernelCall& call, absl::FunctionRef<Wide(Wide)> function) {
  const ElementReader<Wide> x = call.Read<Wide>();
  const ElementWriter<Wide> y = call.Write<Wide>();
  ParallelFor(call.output().count(), kMappedElementCost, [&](Share share) {
    for (int64_t i = share.begin; i < share.end; ++i) y.Set(i, function(x[i]));
  });
  return absl::OkStatus();
}

// A kernel that computes in double precision.
template <typename Function>
KernelDef RealKernel(absl::string_view op, Function /*function*/) {
  return {.op = op,
          .run = [](const KernelCall& call) { return MapElements<double>(call, Function()); }};
}

// A kernel that computes in the input's wide type.
template <typename Function>
KernelDef ExactUnaryKernel(absl::string_view op, Function /*function*/) {
  return {.op = op, .run = [](const KernelCall& call) {
            return WithWideType(call.input().type, [&]<typename Wide>(Wide) {
              return MapElements<Wide>(call, Function());
            });
          }};
}

// A kernel for a function of x and the attribute `alpha`.
template <typename Function>
KernelDef KernelWithAlpha(absl::string_view op, Function /*function*/) {
  return {.op = op, .run = [](const KernelCall& call) {
            const double alpha = call.attrs().Float("alpha");
            return MapElements<double>(call, [&](double x) { return Function()(x, alpha); });
          }};
}

// log(1 + exp(x)), without overflow.
double SoftplusOf(double x) { return std::max(x, 0.0) + std::log1p(std::exp(-std::fabs(x))); }

absl::Status RunUnaryActivation(const KernelCall& call) {
  const Activation activation = UnaryActivation(call.problem.op->name, call.attrs()).value();
  return MapElements<double>(call, [&](double x) { return activation.Apply(x); });
}

absl::Status RunSelu(const KernelCall& call) {
  const double alpha = call.attrs().Float("alpha");
  const double gamma = call.attrs().Float("gamma");
  return MapElements<double>(call,
                             [&](double x) { return gamma * (x > 0 ? x : alpha * std::expm1(x)); });
}

absl::Status RunShrink(const KernelCall& call) {
  const double bias = call.attrs().Float("bias");
  const double limit = call.attrs().Float("lambd");
  return MapElements<double>(call, [&](double x) {
    if (x < -limit) return x + bias;
    return x <= limit ? 0 : x - bias;
  });
}

absl::Status RunIsInf(const KernelCall& call) {
  const bool negative = call.attrs().Flag("detect_negative");
  const bool positive = call.attrs().Flag("detect_positive");
  return MapElements<double>(
      call, [&](double x) { return std::isinf(x) && (x < 0 ? negative : positive); });
}

absl::Status RunBitwiseNot(const KernelCall& call) {
  return MapElements<uint64_t>(call, [](uint64_t x) { return ~x; });
}

// HalfToFloat with masks for branches, so that the compiler vectorizes it.
void WidenHalves(const uint16_t* halves, float* floats, int64_t count) {
  constexpr int kExtraMantissaBits = 23 - 10;
  constexpr int32_t kExtraBias = (127 - 15) << 23;
  constexpr int32_t kSign = 0x8000;
  constexpr int32_t kInfinity = 0x7C00;
  constexpr int32_t kSmallestNormal = 0x0400;
  constexpr float kSubnormalStep = 0x1p-24F;
  for (int64_t i = 0; i < count; ++i) {
    const int32_t magnitude = halves[i] & ~kSign;
    const int32_t is_special = -static_cast<int32_t>(magnitude >= kInfinity);
    const int32_t is_subnormal = -static_cast<int32_t>(magnitude < kSmallestNormal);
    const int32_t normal =
        (magnitude << kExtraMantissaBits) + kExtraBias + (kExtraBias & is_special);
    const auto subnormal = std::bit_cast<int32_t>(static_cast<float>(magnitude) * kSubnormalStep);
    floats[i] = std::bit_cast<float>(((halves[i] & kSign) << 16) | (subnormal & is_subnormal) |
                                     (normal & ~is_subnormal));
  }
}

template <typename Wide>
absl::Status RunClampingCast(const KernelCall& call) {
  const DataType to = call.output().type;
  const bool is_signed = kSignedTypes.Contains(to);
  const uint64_t largest = ~uint64_t{0} >> (64 - CHAR_BIT * SizeOf(to) + (is_signed ? 1 : 0));
  const int64_t lowest = is_signed ? -static_cast<int64_t>(largest) - 1 : 0;
  const ElementReader<Wide> x = call.Read<Wide>();
  for (int64_t i = 0, count = call.output().count(); i < count; ++i) {
    const Wide value = x[i];
    // The conversion to uint64_t keeps the low bits of a negative number.
    uint64_t bits = largest;
    if (wide::IsNegative(value)) {
      bits = value > static_cast<Wide>(lowest) ? static_cast<int64_t>(value) : lowest;
    } else if (static_cast<double>(value) < 0x1p64 || std::is_integral_v<Wide>) {
      bits = std::min(static_cast<uint64_t>(value), largest);
    }
    StoreElement(to, call.Out(), i, bits);
  }
  return absl::OkStatus();
}

absl::Status RunCast(const KernelCall& call) {
  if (CastClamps(call.attrs())) {
    return WithWideType(call.input().type,
                        [&]<typename Wide>(Wide) { return RunClampingCast<Wide>(call); });
  }
  if (call.input().type == DataType::kF16 && call.output().type == DataType::kF32) {
    ParallelFor(call.output().count(), 1, [&](Share share) {
      WidenHalves(call.In<uint16_t>() + share.begin, call.Out<float>() + share.begin,
                  share.end - share.begin);
    });
    return absl::OkStatus();
  }
  return WithWideType(call.input().type, [&]<typename Wide>(Wide) {
    return MapElements<Wide>(call, [](Wide x) { return x; });
  });
}

}  // namespace

void AddReferenceUnaryKernels(KernelList& kernels) {
  for (const char* op :
       {"LeakyRelu", "Elu", "HardSigmoid", "HardSwish", "Sigmoid", "Tanh", "Gelu"}) {
    kernels.push_back({.op = op, .run = RunUnaryActivation});
  }
  const KernelList table = {
      ExactUnaryKernel("Abs", [](auto x) { return wide::Abs(x); }),
      ExactUnaryKernel("Neg", [](auto x) { return wide::Negate(x); }),
      ExactUnaryKernel("Relu", [](auto x) { return wide::IsNegative(x) ? 0 : x; }),
      RealKernel("Sign",
                 [](double x) { return x == 0 || std::isnan(x) ? x : std::copysign(1, x); }),
      RealKernel("Ceil", [](double x) { return std::ceil(x); }),
      RealKernel("Floor", [](double x) { return std::floor(x); }),
      RealKernel("Round", [](double x) { return std::rint(x); }),
      RealKernel("Sqrt", [](double x) { return std::sqrt(x); }),
      RealKernel("Reciprocal", [](double x) { return 1 / x; }),
      RealKernel("Exp", [](double x) { return std::exp(x); }),
      RealKernel("Log", [](double x) { return std::log(x); }),
      RealKernel("Erf", [](double x) { return std::erf(x); }),
      RealKernel("Sin", [](double x) { return std::sin(x); }),
      RealKernel("Cos", [](double x) { return std::cos(x); }),
      RealKernel("Tan", [](double x) { return std::tan(x); }),
      RealKernel("Asin", [](double x) { return std::asin(x); }),
      RealKernel("Acos", [](double x) { return std::acos(x); }),
      RealKernel("Atan", [](double x) { return std::atan(x); }),
      RealKernel("Sinh", [](double x) { return std::sinh(x); }),
      RealKernel("Cosh", [](double x) { return std::cosh(x); }),
      RealKernel("Asinh", [](double x) { return std::asinh(x); }),
      RealKernel("Acosh", [](double x) { return std::acosh(x); }),
      RealKernel("Atanh", [](double x) { return std::atanh(x); }),
      RealKernel("Softplus", [](double x) { return SoftplusOf(x); }),
      RealKernel("Softsign", [](double x) { return x / (1 + std::fabs(x)); }),
      RealKernel("Mish", [](double x) { return x * std::tanh(SoftplusOf(x)); }),
      RealKernel("IsNaN", [](double x) { return std::isnan(x); }),
      RealKernel("Not", [](double x) { return x == 0; }),
      KernelWithAlpha("Celu", [](double x, double a) { return x > 0 ? x : a * std::expm1(x / a); }),
      KernelWithAlpha("Swish", [](double x, double a) { return x / (1 + std::exp(-a * x)); }),
      KernelWithAlpha("ThresholdedRelu", [](double x, double a) { return x <= a ? 0 : x; }),
      {.op = "Selu", .run = RunSelu},
      {.op = "Shrink", .run = RunShrink},
      {.op = "IsInf", .run = RunIsInf},
      {.op = "BitwiseNot", .run = RunBitwiseNot},
      {.op = "Cast", .run = RunCast},
  };
  kernels.insert(kernels.end(), table.begin(), table.end());
}

}  // namespace strop
