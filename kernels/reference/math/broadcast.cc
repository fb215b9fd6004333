// Elementwise operators with several inputs, which broadcast.
#include <algorithm>
#include <array>
#include <cmath>
#include <functional>
#include <limits>

#include "kernels/reference/math/arithmetic.h"
#include "kernels/reference/math/families.h"
#include "kernels/reference/region_work.h"
#include "schema/ops/math/activations.h"
#include "schema/ops/math/elementwise.h"

namespace strop {
namespace {

// A short stretch of the output. Every input is read there before anything is written, so the
// output may be the memory of any of them.
class OutputStretch {
 public:
  static constexpr int64_t kLongest = 128;
  template <typename Wide>
  using Values = std::array<Wide, kLongest>;

  OutputStretch(const KernelCall& call, int64_t begin, int64_t size)
      : call_(call), begin_(begin), size_(size) {}

  int64_t size() const { return size_; }

  template <typename Wide>
  Values<Wide> Load(size_t input) const {
    const ElementReader<Wide> x = call_.Read<Wide>(input);
    const Dims& dims = call_.output().dims;
    Values<Wide> values;
    if (call_.input(input).count() == 1) {
      std::fill_n(values.begin(), size_, x[0]);
    } else if (call_.input(input).dims == dims) {
      for (int64_t i = 0; i < size_; ++i) values[i] = x[begin_ + i];
    } else {
      const Dims strides = BroadcastStrides(call_.input(input).dims, dims);
      Dims index = IndexAt(begin_, dims);
      for (int64_t i = 0; i < size_; ++i, NextIndex(index, dims)) {
        values[i] = x[OffsetOf(index, strides)];
      }
    }
    return values;
  }

  template <typename Wide>
  void Store(const Values<Wide>& values) const {
    const ElementWriter<Wide> y = call_.Write<Wide>();
    for (int64_t i = 0; i < size_; ++i) y.Set(begin_ + i, values[i]);
  }

 private:
  const KernelCall& call_;
  int64_t begin_;
  int64_t size_;
};

absl::Status BindBroadcast(const Problem& problem, Binder& binder, RegionWork work) {
  constexpr int64_t kCostPerRead = 8;
  return BindWork(binder, work, problem.output().count(),
                  kCostPerRead * std::ssize(problem.inputs));
}

template <RegionWork kWork>
absl::Status BindBroadcast(const Problem& problem, Binder& binder) {
  return BindBroadcast(problem, binder, kWork);
}

absl::Status ForEachStretch(const KernelCall& call, Region region,
                            absl::FunctionRef<void(const OutputStretch&)> body) {
  for (int64_t i = region.begin; i < region.end; i += OutputStretch::kLongest) {
    body({call, i, std::min(OutputStretch::kLongest, region.end - i)});
  }
  return absl::OkStatus();
}

// Combines the inputs that are present from left to right. `combine` also gets the number of the
// input that its second argument comes from.
template <typename Wide>
absl::Status FoldInputs(const KernelCall& call, Region region,
                        absl::FunctionRef<Wide(Wide, Wide, size_t)> combine) {
  return ForEachStretch(call, region, [&](const OutputStretch& stretch) {
    auto result = stretch.Load<Wide>(0);
    for (size_t input = 1; input < call.inputs.size(); ++input) {
      if (!call.has_input(input)) continue;
      const auto next = stretch.Load<Wide>(input);
      for (int64_t i = 0; i < stretch.size(); ++i) result[i] = combine(result[i], next[i], input);
    }
    stretch.Store(result);
  });
}

template <typename Wide, typename Function>
absl::Status FoldAs(const KernelCall& call, Region region, const Function& function) {
  return FoldInputs<Wide>(call, region,
                          [&](Wide a, Wide b, size_t) -> Wide { return function(a, b); });
}

template <typename Function>
absl::Status FoldExactly(const KernelCall& call, Region region, const Function& function) {
  return WithWideType(call.input().type,
                      [&]<typename Wide>(Wide) { return FoldAs<Wide>(call, region, function); });
}

template <typename Function>
absl::Status RunFolding(const KernelCall& call, Region region) {
  return FoldExactly(call, region, Function());
}

template <typename Function>
absl::Status RunOnBits(const KernelCall& call, Region region) {
  return FoldAs<uint64_t>(call, region, Function());
}

// A kernel that computes in the inputs' wide type.
template <typename Function>
KernelDef FoldingKernel(OpId op, Function /*function*/) {
  return {.op = op, .bind = BindBroadcast<RunFolding<Function>>};
}

// A kernel for a bitwise operator, which does not depend on the inputs' sign.
template <typename Function>
KernelDef BitsKernel(OpId op, Function /*function*/) {
  return {.op = op, .bind = BindBroadcast<RunOnBits<Function>>};
}

// The next four functions require a divisor other than integer zero. They treat -1 apart, since
// dividing the lowest integer by it would trap.
template <typename Wide>
Wide TruncatedQuotient(Wide a, Wide b) {
  return std::is_signed_v<Wide> && b == static_cast<Wide>(-1) ? wide::Negate(a) : a / b;
}

template <typename Wide>
Wide TruncatedRemainder(Wide a, Wide b) {
  if constexpr (std::is_floating_point_v<Wide>) {
    return std::fmod(a, b);
  } else {
    return std::is_signed_v<Wide> && b == static_cast<Wide>(-1) ? 0 : a % b;
  }
}

template <typename Wide>
Wide FlooredRemainder(Wide a, Wide b) {
  const Wide remainder = TruncatedRemainder(a, b);
  const bool wrong_sign = remainder != 0 && wide::IsNegative(remainder) != wide::IsNegative(b);
  return wrong_sign ? remainder + b : remainder;
}

template <typename Wide>
Wide FlooredQuotient(Wide a, Wide b) {
  if constexpr (std::is_floating_point_v<Wide>) {
    return std::floor(a / b);
  } else {
    return TruncatedQuotient(a, b) - (TruncatedRemainder(a, b) != FlooredRemainder(a, b) ? 1 : 0);
  }
}

absl::Status CheckDivisors(const KernelCall& call, Region /*whole*/) {
  const ElementReader<int64_t> divisors = call.Read<int64_t>(1);
  for (int64_t i = 0, count = call.input(1).count(); i < count; ++i) {
    if (divisors[i] == 0) return Invalid("an integer is divided by zero");
  }
  return absl::OkStatus();
}

template <RegionWork kWork>
absl::Status BindDividing(const Problem& problem, Binder& binder) {
  if (IsInteger(problem.input(1).type)) binder.AddPhase<CheckDivisors>(1, 0);
  return BindBroadcast(problem, binder, kWork);
}

absl::Status RunDiv(const KernelCall& call, Region region) {
  return FoldExactly(call, region, [](auto a, auto b) { return TruncatedQuotient(a, b); });
}

absl::Status RunFloorDiv(const KernelCall& call, Region region) {
  return FoldExactly(call, region, [](auto a, auto b) { return FlooredQuotient(a, b); });
}

absl::Status RunMod(const KernelCall& call, Region region) {
  const bool truncates = call.params<ModParams>().fmod;
  return FoldExactly(call, region, [&](auto a, auto b) {
    return truncates ? TruncatedRemainder(a, b) : FlooredRemainder(a, b);
  });
}

// Modulo 2^64, which suits signed bases too.
uint64_t WrappingPower(uint64_t base, uint64_t exponent) {
  uint64_t power = 1;
  for (; exponent != 0; exponent /= 2, base *= base) {
    if (exponent % 2 != 0) power *= base;
  }
  return power;
}

absl::Status RunPow(const KernelCall& call, Region region) {
  if (IsFloat(call.input(0).type) || IsFloat(call.input(1).type)) {
    return FoldAs<double>(call, region, [](double a, double b) { return std::pow(a, b); });
  }
  const bool signed_base = kSignedTypes.Contains(call.input(0).type);
  const bool signed_exponent = kSignedTypes.Contains(call.input(1).type);
  bool divides_by_zero = false;
  STROP_RETURN_IF_ERROR(
      FoldAs<int64_t>(call, region, [&](int64_t base, int64_t exponent) -> uint64_t {
        const bool is_unit = base == 1 || (signed_base && base == -1);
        if (!signed_exponent || exponent >= 0 || is_unit) return WrappingPower(base, exponent);
        if (base == 0) divides_by_zero = true;
        return 0;  // A fraction, truncated.
      }));
  if (divides_by_zero) return Invalid("the integer zero is raised to a negative power");
  return absl::OkStatus();
}

absl::Status RunBitShift(const KernelCall& call, Region region) {
  constexpr int kBits = std::numeric_limits<uint64_t>::digits;
  const bool left = call.params<BitShiftParams>().direction == BitShiftParams::Direction::kLeft;
  const auto shift = [&]<typename Wide>(Wide x, Wide distance) -> Wide {
    if (wide::IsNegative(distance)) return x;
    if (distance >= kBits) return !left && wide::IsNegative(x) ? -1 : 0;
    return left ? x << distance : x >> distance;
  };
  return call.input().type == DataType::kU64 ? FoldAs<uint64_t>(call, region, shift)
                                             : FoldAs<int64_t>(call, region, shift);
}

absl::Status RunAtan2(const KernelCall& call, Region region) {
  return FoldAs<double>(call, region, [](double y, double x) { return std::atan2(y, x); });
}

absl::Status RunMean(const KernelCall& call, Region region) {
  const size_t count = call.inputs.size();
  return FoldInputs<double>(call, region, [&](double sum, double next, size_t input) {
    return input + 1 < count ? sum + next : (sum + next) / static_cast<double>(count);
  });
}

// The upper bound comes last, so it wins if the bounds cross.
absl::Status RunClip(const KernelCall& call, Region region) {
  return WithWideType(call.input().type, [&]<typename Wide>(Wide) {
    return FoldInputs<Wide>(call, region, [](Wide x, Wide bound, size_t input) {
      return input == 1 ? std::max(x, bound) : std::min(x, bound);
    });
  });
}

absl::Status RunWhere(const KernelCall& call, Region region) {
  return WithWideType(call.output().type, [&]<typename Wide>(Wide) {
    return ForEachStretch(call, region, [](const OutputStretch& stretch) {
      const auto conditions = stretch.Load<int64_t>(0);
      auto result = stretch.Load<Wide>(1);
      const auto otherwise = stretch.Load<Wide>(2);
      for (int64_t i = 0; i < stretch.size(); ++i) {
        if (conditions[i] == 0) result[i] = otherwise[i];
      }
      stretch.Store(result);
    });
  });
}

}  // namespace

void AddReferenceBroadcastKernels(KernelList& kernels) {
  const KernelList table = {
      FoldingKernel(op::kAdd, [](auto a, auto b) { return wide::Add(a, b); }),
      FoldingKernel(op::kSum, [](auto a, auto b) { return wide::Add(a, b); }),
      FoldingKernel(op::kSub, [](auto a, auto b) { return wide::Add(a, wide::Negate(b)); }),
      FoldingKernel(op::kMul, [](auto a, auto b) { return wide::Multiply(a, b); }),
      FoldingKernel(op::kMin, [](auto a, auto b) { return wide::Min(a, b); }),
      FoldingKernel(op::kMax, [](auto a, auto b) { return wide::Max(a, b); }),
      FoldingKernel(op::kPRelu,
                    [](auto x, auto k) { return wide::IsNegative(x) ? wide::Multiply(x, k) : x; }),
      FoldingKernel(op::kEqual, [](auto a, auto b) { return a == b; }),
      FoldingKernel(op::kLess, [](auto a, auto b) { return a < b; }),
      FoldingKernel(op::kLessOrEqual, [](auto a, auto b) { return a <= b; }),
      FoldingKernel(op::kGreater, [](auto a, auto b) { return a > b; }),
      FoldingKernel(op::kGreaterOrEqual, [](auto a, auto b) { return a >= b; }),
      BitsKernel(op::kAnd, std::bit_and()),
      BitsKernel(op::kOr, std::bit_or()),
      BitsKernel(op::kXor, std::bit_xor()),
      BitsKernel(op::kBitwiseAnd, std::bit_and()),
      BitsKernel(op::kBitwiseOr, std::bit_or()),
      BitsKernel(op::kBitwiseXor, std::bit_xor()),
      {.op = op::kBitShift, .bind = BindBroadcast<RunBitShift>},
      {.op = op::kDiv, .bind = BindDividing<RunDiv>},
      {.op = op::kFloorDiv, .bind = BindDividing<RunFloorDiv>},
      {.op = op::kMod, .bind = BindDividing<RunMod>},
      {.op = op::kPow, .bind = BindBroadcast<RunPow>},
      {.op = op::kAtan2, .bind = BindBroadcast<RunAtan2>},
      {.op = op::kMean, .bind = BindBroadcast<RunMean>},
      {.op = op::kClip, .bind = BindBroadcast<RunClip>},
      {.op = op::kWhere, .bind = BindBroadcast<RunWhere>},
  };
  kernels.insert(kernels.end(), table.begin(), table.end());
}

}  // namespace strop
