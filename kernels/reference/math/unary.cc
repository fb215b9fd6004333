// Elementwise operators with one input.
#include <algorithm>
#include <bit>
#include <climits>
#include <cmath>

#include "kernels/reference/math/arithmetic.h"
#include "kernels/reference/math/families.h"
#include "kernels/reference/region_work.h"
#include "schema/graph/op_def.h"
#include "schema/ops/activation.h"
#include "schema/ops/math/activations.h"
#include "schema/ops/math/elementwise.h"

namespace strop {
namespace {

absl::Status BindMap(const Problem& problem, Binder& binder, RegionWork work) {
  constexpr int64_t kElementCost = 8;
  return BindWork(binder, work, problem.output().count(), kElementCost);
}

template <RegionWork kWork>
absl::Status BindMap(const Problem& problem, Binder& binder) {
  return BindMap(problem, binder, kWork);
}

template <typename Wide>
absl::Status MapElements(const KernelCall& call, Region region,
                         absl::FunctionRef<Wide(Wide)> function) {
  const ElementReader<Wide> x = call.Read<Wide>();
  const ElementWriter<Wide> y = call.Write<Wide>();
  for (int64_t i = region.begin; i < region.end; ++i) y.Set(i, function(x[i]));
  return absl::OkStatus();
}

template <typename Function>
absl::Status MapReals(const KernelCall& call, Region region) {
  return MapElements<double>(call, region, Function());
}

template <typename Function>
absl::Status MapExactly(const KernelCall& call, Region region) {
  return WithWideType(call.input().type, [&]<typename Wide>(Wide) {
    return MapElements<Wide>(call, region, Function());
  });
}

template <typename Function>
absl::Status MapWithAlpha(const KernelCall& call, Region region) {
  const double alpha = call.params<AlphaParams>().alpha;
  return MapElements<double>(call, region, [&](double x) { return Function()(x, alpha); });
}

// A kernel that computes in double precision.
template <typename Function>
KernelDef RealKernel(OpId op, Function /*function*/) {
  return {.op = op, .bind = BindMap<MapReals<Function>>};
}

// A kernel that computes in the input's wide type.
template <typename Function>
KernelDef ExactUnaryKernel(OpId op, Function /*function*/) {
  return {.op = op, .bind = BindMap<MapExactly<Function>>};
}

// A kernel for a function of x and the parameter `alpha`.
template <typename Function>
KernelDef KernelWithAlpha(const Op<AlphaParams>& op, Function /*function*/) {
  return {.op = op, .bind = BindMap<MapWithAlpha<Function>>};
}

// log(1 + exp(x)), without overflow.
double SoftplusOf(double x) { return std::max(x, 0.0) + std::log1p(std::exp(-std::fabs(x))); }

absl::Status RunUnaryActivation(const KernelCall& call, Region region) {
  const Activation activation = UnaryActivation(call.problem.op->id, call.problem.params).value();
  return MapElements<double>(call, region, [&](double x) { return activation.Apply(x); });
}

absl::Status RunSelu(const KernelCall& call, Region region) {
  const double alpha = call.params<SeluParams>().alpha;
  const double gamma = call.params<SeluParams>().gamma;
  return MapElements<double>(call, region,
                             [&](double x) { return gamma * (x > 0 ? x : alpha * std::expm1(x)); });
}

absl::Status RunShrink(const KernelCall& call, Region region) {
  const double bias = call.params<ShrinkParams>().bias;
  const double limit = call.params<ShrinkParams>().lambd;
  return MapElements<double>(call, region, [&](double x) {
    if (x < -limit) return x + bias;
    return x <= limit ? 0 : x - bias;
  });
}

absl::Status RunIsInf(const KernelCall& call, Region region) {
  const bool negative = call.params<IsInfParams>().detect_negative;
  const bool positive = call.params<IsInfParams>().detect_positive;
  return MapElements<double>(
      call, region, [&](double x) { return std::isinf(x) && (x < 0 ? negative : positive); });
}

absl::Status RunBitwiseNot(const KernelCall& call, Region region) {
  return MapElements<uint64_t>(call, region, [](uint64_t x) { return ~x; });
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
absl::Status RunClampingCast(const KernelCall& call, Region region) {
  const DataType to = call.output().type;
  const bool is_signed = kSignedTypes.Contains(to);
  const uint64_t largest = ~uint64_t{0} >> (64 - CHAR_BIT * SizeOf(to) + (is_signed ? 1 : 0));
  const int64_t lowest = is_signed ? -static_cast<int64_t>(largest) - 1 : 0;
  const ElementReader<Wide> x = call.Read<Wide>();
  for (int64_t i = region.begin; i < region.end; ++i) {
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

absl::Status RunCast(const KernelCall& call, Region region) {
  return WithWideType(call.input().type, [&]<typename Wide>(Wide) {
    if (call.params<CastParams>().clamp) return RunClampingCast<Wide>(call, region);
    return MapElements<Wide>(call, region, [](Wide x) { return x; });
  });
}

absl::Status RunHalfCast(const KernelCall& call, Region region) {
  WidenHalves(call.In<uint16_t>() + region.begin, call.Out<float>() + region.begin,
              region.end - region.begin);
  return absl::OkStatus();
}

absl::Status BindCast(const Problem& problem, Binder& binder) {
  if (problem.input().type == DataType::kF16 && problem.output().type == DataType::kF32 &&
      !problem.params.Get<CastParams>().clamp) {
    return BindWork(binder, RunHalfCast, problem.output().count(), 1);
  }
  return BindMap(problem, binder, RunCast);
}

}  // namespace

void AddReferenceUnaryKernels(KernelList& kernels) {
  for (const OpId op : OpIds{op::kLeakyRelu, op::kElu, op::kHardSigmoid, op::kHardSwish,
                             op::kSigmoid, op::kTanh, op::kGelu}) {
    kernels.push_back({.op = op, .bind = BindMap<RunUnaryActivation>});
  }
  const KernelList table = {
      ExactUnaryKernel(op::kAbs, [](auto x) { return wide::Abs(x); }),
      ExactUnaryKernel(op::kNeg, [](auto x) { return wide::Negate(x); }),
      ExactUnaryKernel(op::kRelu, [](auto x) { return wide::IsNegative(x) ? 0 : x; }),
      RealKernel(op::kSign,
                 [](double x) { return x == 0 || std::isnan(x) ? x : std::copysign(1, x); }),
      RealKernel(op::kCeil, [](double x) { return std::ceil(x); }),
      RealKernel(op::kFloor, [](double x) { return std::floor(x); }),
      RealKernel(op::kRound, [](double x) { return std::rint(x); }),
      RealKernel(op::kSqrt, [](double x) { return std::sqrt(x); }),
      RealKernel(op::kReciprocal, [](double x) { return 1 / x; }),
      RealKernel(op::kExp, [](double x) { return std::exp(x); }),
      RealKernel(op::kLog, [](double x) { return std::log(x); }),
      RealKernel(op::kErf, [](double x) { return std::erf(x); }),
      RealKernel(op::kSin, [](double x) { return std::sin(x); }),
      RealKernel(op::kCos, [](double x) { return std::cos(x); }),
      RealKernel(op::kTan, [](double x) { return std::tan(x); }),
      RealKernel(op::kAsin, [](double x) { return std::asin(x); }),
      RealKernel(op::kAcos, [](double x) { return std::acos(x); }),
      RealKernel(op::kAtan, [](double x) { return std::atan(x); }),
      RealKernel(op::kSinh, [](double x) { return std::sinh(x); }),
      RealKernel(op::kCosh, [](double x) { return std::cosh(x); }),
      RealKernel(op::kAsinh, [](double x) { return std::asinh(x); }),
      RealKernel(op::kAcosh, [](double x) { return std::acosh(x); }),
      RealKernel(op::kAtanh, [](double x) { return std::atanh(x); }),
      RealKernel(op::kSoftplus, [](double x) { return SoftplusOf(x); }),
      RealKernel(op::kSoftsign, [](double x) { return x / (1 + std::fabs(x)); }),
      RealKernel(op::kMish, [](double x) { return x * std::tanh(SoftplusOf(x)); }),
      RealKernel(op::kIsNaN, [](double x) { return std::isnan(x); }),
      RealKernel(op::kNot, [](double x) { return x == 0; }),
      KernelWithAlpha(op::kCelu,
                      [](double x, double a) { return x > 0 ? x : a * std::expm1(x / a); }),
      KernelWithAlpha(op::kSwish, [](double x, double a) { return x / (1 + std::exp(-a * x)); }),
      KernelWithAlpha(op::kThresholdedRelu, [](double x, double a) { return x <= a ? 0 : x; }),
      {.op = op::kSelu, .bind = BindMap<RunSelu>},
      {.op = op::kShrink, .bind = BindMap<RunShrink>},
      {.op = op::kIsInf, .bind = BindMap<RunIsInf>},
      {.op = op::kBitwiseNot, .bind = BindMap<RunBitwiseNot>},
      {.op = op::kCast, .bind = BindCast},
  };
  kernels.insert(kernels.end(), table.begin(), table.end());
}

}  // namespace strop
