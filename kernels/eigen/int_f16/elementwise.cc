// Casts, comparisons, logic, Where, and integer arithmetic.
#include "schema/ops/math/elementwise.h"

#include <algorithm>
#include <bit>
#include <type_traits>

#include "kernels/common/type_conversion.h"
#include "kernels/core/cost.h"
#include "kernels/core/parallel.h"
#include "kernels/eigen/int_f16/converting_kernel.h"
#include "kernels/eigen/math/broadcaster.h"
#include "schema/ops/math/activations.h"

namespace strop {
namespace {

using PairLoop = void (*)(const void* a, const void* b, void* y, int64_t count);

template <typename In, typename Out, typename Function>
void MapPairs(const void* first, const void* second, void* result, int64_t count) {
  const auto* a = static_cast<const In*>(first);
  const auto* b = static_cast<const In*>(second);
  auto* y = static_cast<Out*>(result);
  for (int64_t i = 0; i < count; ++i) y[i] = static_cast<Out>(Function()(a[i], b[i]));
}

absl::StatusOr<double> EstimateConverting(const Problem& problem) {
  if (problem.inputs.size() > Broadcaster::kMostDenseInputs) {
    return Unsupported("it takes at most ", Broadcaster::kMostDenseInputs, " inputs");
  }
  return UsualSeconds(problem, Backend::kEigen);
}

absl::StatusOr<double> EstimateConvertingCast(const Problem& problem) {
  if (!kConvertibleTypes.Contains(problem.output().type)) {
    return Unsupported("it does not give ", NameOf(problem.output().type));
  }
  if (IsFloat(problem.input().type) && IsFloat(problem.output().type)) {
    return Unsupported("floats have a kernel of their own");
  }
  if (problem.params.Get<CastParams>().clamp && !IsFloat(problem.input().type)) {
    return Unsupported("it clamps only floats");
  }
  return UsualSeconds(problem, Backend::kEigen);
}

absl::Status RunTypedCast(const KernelCall& call) {
  const DataType from = call.input().type;
  const DataType to = call.output().type;
  const auto convert = call.params<CastParams>().clamp ? ClampRun : ConvertRun;
  ParallelFor(call.output().count(), 1, [&](Share share) {
    for (int64_t i = share.begin; i < share.end; i += kLongestConversion) {
      convert(from, call.In() + i * SizeOf(from), to, call.Out() + i * SizeOf(to),
              std::min(kLongestConversion, share.end - i));
    }
  });
  return absl::OkStatus();
}

template <typename Compare, bool kSwapped = false>
absl::StatusOr<Kernel> PrepareComparison(const Problem& problem, WeightCache& /*weights*/) {
  const DataType type = WorkingTypeOf(problem.input().type);
  const PairLoop loop = type == DataType::kF32   ? MapPairs<float, uint8_t, Compare>
                        : type == DataType::kI32 ? MapPairs<int32_t, uint8_t, Compare>
                                                 : MapPairs<int64_t, uint8_t, Compare>;
  return ConvertingKernel(problem, {type, type}, DataType::kBool,
                          [loop](const void* const* x, void* y, int64_t count) {
                            loop(x[kSwapped ? 1 : 0], x[kSwapped ? 0 : 1], y, count);
                          });
}

// Applies loops[i] to the result so far and input i + 1. A lone input is both arguments.
Kernel FoldingConvertingKernel(const Problem& problem, DataType type, std::vector<PairLoop> loops) {
  const size_t last = std::ranges::count(problem.inputs, true, &Operand::present) - 1;
  return ConvertingKernel(
      problem, std::vector(last + 1, type), type,
      [last, loops = std::move(loops)](const void* const* x, void* y, int64_t count) {
        if (last < 2) return loops[0](x[0], x[last], y, count);
        ConversionBuffer partial;
        loops[0](x[0], x[1], partial.data(), count);
        loops[1](partial.data(), x[2], y, count);
      });
}

template <typename Function>
PairLoop IntegerLoop(DataType type) {
  return type == DataType::kI64 ? MapPairs<int64_t, int64_t, Function>
                                : MapPairs<int32_t, int32_t, Function>;
}

template <typename Function>
KernelDef IntegerKernel(OpId op, Function /*function*/) {
  return {.op = op,
          .types = kConvertibleIntegers,
          .prepare = [](const Problem& problem, WeightCache&) -> absl::StatusOr<Kernel> {
            const DataType type = WorkingTypeOf(problem.input().type);
            const PairLoop loop = IntegerLoop<Function>(type);
            return FoldingConvertingKernel(problem, type, {loop, loop});
          }};
}

template <typename Function>
KernelDef LogicKernel(OpId op, Function /*function*/) {
  return {.op = op,
          .types = {DataType::kBool},
          .prepare = [](const Problem& problem, WeightCache&) -> absl::StatusOr<Kernel> {
            return FoldingConvertingKernel(problem, DataType::kBool,
                                           {MapPairs<uint8_t, uint8_t, Function>});
          }};
}

// x as an unsigned integer, whose arithmetic wraps on overflow.
template <typename T>
auto Bits(T x) {
  return static_cast<std::make_unsigned_t<T>>(x);
}

constexpr auto kLesserInteger = [](auto a, auto b) { return b < a ? b : a; };
constexpr auto kGreaterInteger = [](auto a, auto b) { return b > a ? b : a; };

absl::StatusOr<Kernel> PrepareIntegerClip(const Problem& problem, WeightCache& /*weights*/) {
  const DataType type = WorkingTypeOf(problem.input().type);
  const PairLoop at_least = IntegerLoop<decltype(kGreaterInteger)>(type);
  const PairLoop at_most = IntegerLoop<decltype(kLesserInteger)>(type);
  return FoldingConvertingKernel(problem, type,
                                 {problem.has_input(1) ? at_least : at_most, at_most});
}

// Takes only constant, positive divisors. With those no division can fail or overflow, and the two
// kinds of remainder differ only for a negative dividend.
absl::StatusOr<double> EstimateIntegerDivision(const Problem& problem) {
  const Constant& divisors = problem.input(1).constant;
  if (!divisors || std::ranges::min(divisors.Load().ToInts()) <= 0) {
    return Unsupported("the divisor is not a positive constant");
  }
  if (problem.Is(op::kMod) && problem.params.Get<ModParams>().fmod)
    return Unsupported("fmod is set");
  return UsualSeconds(problem, Backend::kEigen);
}

template <typename T>
void ChooseEach(const void* const* inputs, void* result, int64_t count) {
  const auto* conditions = static_cast<const uint8_t*>(inputs[0]);
  const auto* yes = static_cast<const T*>(inputs[1]);
  const auto* no = static_cast<const T*>(inputs[2]);
  auto* y = static_cast<T*>(result);
  for (int64_t i = 0; i < count; ++i) {
    const auto mask = static_cast<T>(-static_cast<T>(conditions[i] != 0));
    y[i] = (yes[i] & mask) | (no[i] & ~mask);
  }
}

absl::StatusOr<Kernel> PrepareWhere(const Problem& problem, WeightCache& /*weights*/) {
  constexpr std::array kBySize = {ChooseEach<uint8_t>, ChooseEach<uint16_t>, ChooseEach<uint32_t>,
                                  ChooseEach<uint64_t>};
  const DataType type = problem.output().type;
  return ConvertingKernel(problem, {DataType::kBool, type, type}, type,
                          kBySize[std::countr_zero(SizeOf(type))]);
}

absl::StatusOr<Kernel> PrepareIsNaN(const Problem& problem, WeightCache& /*weights*/) {
  return ConvertingKernel(problem, {DataType::kF32}, DataType::kBool,
                          [](const void* const* x, void* y, int64_t count) {
                            MapPairs<float, uint8_t, std::not_equal_to<>>(*x, *x, y, count);
                          });
}

}  // namespace

void AddEigenIntF16Kernels(KernelList& kernels) {
  const auto dividing = [](KernelDef kernel) {
    kernel.estimate = EstimateIntegerDivision;
    return kernel;
  };
  constexpr TypeSet kAny = kConvertibleTypes;
  const KernelList table = {
      {.op = op::kCast, .types = kAny, .estimate = EstimateConvertingCast, .run = RunTypedCast},
      {.op = op::kEqual, .types = kAny, .prepare = PrepareComparison<std::equal_to<>>},
      {.op = op::kLess, .types = kAny, .prepare = PrepareComparison<std::less<>>},
      {.op = op::kLessOrEqual, .types = kAny, .prepare = PrepareComparison<std::less_equal<>>},
      {.op = op::kGreater, .types = kAny, .prepare = PrepareComparison<std::less<>, true>},
      {.op = op::kGreaterOrEqual,
       .types = kAny,
       .prepare = PrepareComparison<std::less_equal<>, true>},
      {.op = op::kIsNaN, .types = kSinglePrecisionOrLess, .prepare = PrepareIsNaN},
      {.op = op::kWhere, .prepare = PrepareWhere},
      {.op = op::kClip, .types = kConvertibleIntegers, .prepare = PrepareIntegerClip},
      LogicKernel(op::kNot, [](uint8_t a, uint8_t) { return a == 0; }),
      LogicKernel(op::kAnd, [](uint8_t a, uint8_t b) { return std::min(a, b) != 0; }),
      LogicKernel(op::kOr, [](uint8_t a, uint8_t b) { return (a | b) != 0; }),
      LogicKernel(op::kXor, [](uint8_t a, uint8_t b) { return (a != 0) != (b != 0); }),
      IntegerKernel(op::kAdd, [](auto a, auto b) { return Bits(a) + Bits(b); }),
      IntegerKernel(op::kSub, [](auto a, auto b) { return Bits(a) - Bits(b); }),
      IntegerKernel(op::kMul, [](auto a, auto b) { return Bits(a) * Bits(b); }),
      IntegerKernel(op::kNeg, [](auto a, auto) { return -Bits(a); }),
      IntegerKernel(op::kAbs, [](auto a, auto) { return a < 0 ? -Bits(a) : Bits(a); }),
      IntegerKernel(op::kMin, kLesserInteger),
      IntegerKernel(op::kMax, kGreaterInteger),
      IntegerKernel(op::kBitwiseAnd, std::bit_and()),
      IntegerKernel(op::kBitwiseOr, std::bit_or()),
      IntegerKernel(op::kBitwiseXor, std::bit_xor()),
      dividing(IntegerKernel(op::kDiv, std::divides())),
      dividing(IntegerKernel(op::kFloorDiv, [](auto a, auto b) { return FloorDivide(a, b); })),
      dividing(IntegerKernel(op::kMod, [](auto a, auto b) { return a % b + (a % b < 0 ? b : 0); })),
  };
  for (KernelDef kernel : table) {
    kernel.backend = Backend::kEigen;
    kernel.variant = "typed";
    if (kernel.estimate == nullptr) kernel.estimate = EstimateConverting;
    kernels.push_back(kernel);
  }
}

}  // namespace strop
