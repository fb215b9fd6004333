// Casts, comparisons, logic, Where, and integer arithmetic.
#include "schema/ops/math/elementwise.h"

#include <algorithm>
#include <bit>
#include <type_traits>

#include "kernels/common/type_conversion.h"
#include "kernels/core/binder.h"
#include "kernels/core/cost.h"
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

absl::StatusOr<double> EstimateConverting(const Problem& problem, const Target& target) {
  if (problem.inputs.size() > Broadcaster::kMostDenseInputs) {
    return Unsupported("it takes at most ", Broadcaster::kMostDenseInputs, " inputs");
  }
  return UsualSeconds(problem, Backend::kEigen, target);
}

absl::StatusOr<double> EstimateConvertingCast(const Problem& problem, const Target& target) {
  if (!kConvertibleTypes.Contains(problem.output().type)) {
    return Unsupported("it does not give ", NameOf(problem.output().type));
  }
  if (IsFloat(problem.input().type) && IsFloat(problem.output().type)) {
    return Unsupported("floats have a kernel of their own");
  }
  if (problem.params.Get<CastParams>().clamp && !IsFloat(problem.input().type)) {
    return Unsupported("it clamps only floats");
  }
  return UsualSeconds(problem, Backend::kEigen, target);
}

struct TypedCastJob {
  DataType from;
  DataType to;
  decltype(&ConvertRun) convert;

  void Run(const KernelCall& call, Region elements) const {
    for (int64_t i = elements.begin; i < elements.end; i += kLongestConversion) {
      convert(from, call.In() + i * SizeOf(from), to, call.Out() + i * SizeOf(to),
              std::min(kLongestConversion, elements.end - i));
    }
  }
};

absl::Status BindTypedCast(const Problem& problem, Binder& binder) {
  const TypedCastJob job{problem.input().type, problem.output().type,
                         problem.params.Get<CastParams>().clamp ? ClampRun : ConvertRun};
  binder.AddPhase<&TypedCastJob::Run>(binder.Keep(job), problem.output().count(), 1);
  return absl::OkStatus();
}

// Applies `first` to inputs `a` and `b`, and any `second` to that result and input 2.
struct PairLoops {
  PairLoop first;
  size_t a;
  size_t b;
  PairLoop second = nullptr;

  void Run(const void* const* x, void* y, int64_t count) const {
    if (second == nullptr) return first(x[a], x[b], y, count);
    ConversionBuffer partial;
    first(x[a], x[b], partial.data(), count);
    second(partial.data(), x[2], y, count);
  }
};

absl::Status BindPairLoops(const Problem& problem, DataType input_type, DataType output_type,
                           const PairLoops& loops, Binder& binder) {
  return BindConverting(problem, {input_type, input_type, input_type}, output_type,
                        ConvertingLoop::Of(binder.Keep(loops)), binder);
}

template <typename Compare, bool kSwapped = false>
absl::Status BindComparison(const Problem& problem, Binder& binder) {
  const DataType type = WorkingTypeOf(problem.input().type);
  const PairLoop loop = type == DataType::kF32   ? MapPairs<float, uint8_t, Compare>
                        : type == DataType::kI32 ? MapPairs<int32_t, uint8_t, Compare>
                                                 : MapPairs<int64_t, uint8_t, Compare>;
  return BindPairLoops(problem, type, DataType::kBool, {loop, kSwapped ? 1 : 0, kSwapped ? 0 : 1},
                       binder);
}

// Combines the inputs from left to right. A lone input is both arguments.
absl::Status BindFolding(const Problem& problem, DataType type, PairLoop first, PairLoop second,
                         Binder& binder) {
  const auto count = std::ranges::count(problem.inputs, true, &Operand::present);
  return BindPairLoops(problem, type, type,
                       {first, 0, count > 1 ? 1U : 0U, count > 2 ? second : nullptr}, binder);
}

template <typename Function>
PairLoop IntegerLoop(DataType type) {
  return type == DataType::kI64 ? MapPairs<int64_t, int64_t, Function>
                                : MapPairs<int32_t, int32_t, Function>;
}

template <typename Function>
KernelDef IntegerKernel(OpId op, Function /*function*/) {
  return {
      .op = op, .types = kConvertibleIntegers, .bind = [](const Problem& problem, Binder& binder) {
        const DataType type = WorkingTypeOf(problem.input().type);
        const PairLoop loop = IntegerLoop<Function>(type);
        return BindFolding(problem, type, loop, loop, binder);
      }};
}

template <typename Function>
KernelDef LogicKernel(OpId op, Function /*function*/) {
  return {.op = op, .types = {DataType::kBool}, .bind = [](const Problem& problem, Binder& binder) {
            return BindFolding(problem, DataType::kBool, MapPairs<uint8_t, uint8_t, Function>,
                               nullptr, binder);
          }};
}

// x as an unsigned integer, whose arithmetic wraps on overflow.
template <typename T>
auto Bits(T x) {
  return static_cast<std::make_unsigned_t<T>>(x);
}

constexpr auto kLesserInteger = [](auto a, auto b) { return b < a ? b : a; };
constexpr auto kGreaterInteger = [](auto a, auto b) { return b > a ? b : a; };

absl::Status BindIntegerClip(const Problem& problem, Binder& binder) {
  const DataType type = WorkingTypeOf(problem.input().type);
  const PairLoop at_least = IntegerLoop<decltype(kGreaterInteger)>(type);
  const PairLoop at_most = IntegerLoop<decltype(kLesserInteger)>(type);
  return BindFolding(problem, type, problem.has_input(1) ? at_least : at_most, at_most, binder);
}

// Takes only a few constant, positive divisors. With those no division can fail or overflow, and
// the two kinds of remainder differ only for a negative dividend.
absl::StatusOr<double> EstimateIntegerDivision(const Problem& problem, const Target& target) {
  const Operand& divisors = problem.input(1);
  if (!divisors.constant || divisors.known == nullptr) {
    return Unsupported("the divisor is not a small constant");
  }
  const ElementReader<int64_t> numbers = divisors.ReadKnown<int64_t>();
  for (int64_t i = 0, count = divisors.count(); i < count; ++i) {
    if (numbers[i] <= 0) return Unsupported("the divisor is not a positive constant");
  }
  if (problem.Is(op::kMod) && problem.params.Get<ModParams>().fmod)
    return Unsupported("fmod is set");
  return UsualSeconds(problem, Backend::kEigen, target);
}

template <typename T>
void ChooseEach(const void* /*none*/, const void* const* inputs, void* result, int64_t count) {
  const auto* conditions = static_cast<const uint8_t*>(inputs[0]);
  const auto* yes = static_cast<const T*>(inputs[1]);
  const auto* no = static_cast<const T*>(inputs[2]);
  auto* y = static_cast<T*>(result);
  for (int64_t i = 0; i < count; ++i) {
    const auto mask = static_cast<T>(-static_cast<T>(conditions[i] != 0));
    y[i] = (yes[i] & mask) | (no[i] & ~mask);
  }
}

absl::Status BindWhere(const Problem& problem, Binder& binder) {
  constexpr std::array kBySize = {ChooseEach<uint8_t>, ChooseEach<uint16_t>, ChooseEach<uint32_t>,
                                  ChooseEach<uint64_t>};
  const DataType type = problem.output().type;
  return BindConverting(problem, {DataType::kBool, type, type}, type,
                        {kBySize[std::countr_zero(SizeOf(type))]}, binder);
}

absl::Status BindIsNaN(const Problem& problem, Binder& binder) {
  return BindPairLoops(problem, DataType::kF32, DataType::kBool,
                       {MapPairs<float, uint8_t, std::not_equal_to<>>, 0, 0}, binder);
}

}  // namespace

void AddEigenIntF16Kernels(KernelList& kernels) {
  const auto dividing = [](KernelDef kernel) {
    kernel.estimate = EstimateIntegerDivision;
    return kernel;
  };
  constexpr TypeSet kAny = kConvertibleTypes;
  const KernelList table = {
      {.op = op::kCast, .types = kAny, .estimate = EstimateConvertingCast, .bind = BindTypedCast},
      {.op = op::kEqual, .types = kAny, .bind = BindComparison<std::equal_to<>>},
      {.op = op::kLess, .types = kAny, .bind = BindComparison<std::less<>>},
      {.op = op::kLessOrEqual, .types = kAny, .bind = BindComparison<std::less_equal<>>},
      {.op = op::kGreater, .types = kAny, .bind = BindComparison<std::less<>, true>},
      {.op = op::kGreaterOrEqual, .types = kAny, .bind = BindComparison<std::less_equal<>, true>},
      {.op = op::kIsNaN, .types = kSinglePrecisionOrLess, .bind = BindIsNaN},
      {.op = op::kWhere, .bind = BindWhere},
      {.op = op::kClip, .types = kConvertibleIntegers, .bind = BindIntegerClip},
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
