#include "kernels/microkernels/dispatch.h"

#include <algorithm>
#include <array>
#include <vector>

#include "kernels/core/cost.h"
#include "kernels/core/cpu_class.h"
#include "kernels/core/processor.h"
#include "schema/support/family.h"

namespace strop::simd {

// NOLINTBEGIN(bugprone-macro-parentheses): the argument is a name.
#define STROP_DECLARE_UNIT(name)             \
  namespace name {                           \
  void AddEveryLoop(VectorUnit& unit);       \
  void AddIntegerProducts(VectorUnit& unit); \
  }
// NOLINTEND(bugprone-macro-parentheses)
STROP_DECLARE_UNIT(sse4)
STROP_DECLARE_UNIT(avx2)
STROP_DECLARE_UNIT(avx512)
STROP_DECLARE_UNIT(avx512_vnni)
STROP_DECLARE_UNIT(neon)
STROP_DECLARE_UNIT(neon_dot)

namespace {

std::vector<VectorUnit> FindVectorUnits([[maybe_unused]] Isa isa) {
  [[maybe_unused]] constexpr bool kHasIntegers = IsLinked("simd/quantized_products");
  std::vector<VectorUnit> units;
  [[maybe_unused]] const auto add = [&](const char* name) -> VectorUnit& {
    return units.emplace_back(VectorUnit{.name = name});
  };
#if defined(__x86_64__)
  if (isa >= Isa::kAvx512) avx512::AddEveryLoop(add(isa > Isa::kAvx512 ? "avx512_vnni" : "avx512"));
  if (kHasIntegers && isa >= Isa::kAvx512Vnni) avx512_vnni::AddIntegerProducts(units.back());
  if (isa >= Isa::kAvx2) avx2::AddEveryLoop(add("avx2"));
  sse4::AddEveryLoop(add("sse4"));
#elif defined(__aarch64__)
  neon::AddEveryLoop(add(HasArmDotProduct() ? "neon_dot" : "neon"));
  if (kHasIntegers && HasArmDotProduct()) neon_dot::AddIntegerProducts(units.back());
#elif defined(__arm__)
  neon::AddEveryLoop(add("neon"));
#endif
  return units;
}

// The numbers that decide a unit's choices and packing, as micro/ sets them.
struct UnitNumbers {
  const char* name;
  // The next that such a CPU has.
  absl::string_view narrower;
  int lanes;
  int float_vectors;
  int integer_vectors;
  float int16_rate;
  // 0 without a byte product.
  float byte_rate = 0;
};

constexpr auto kUnitNumbers = std::to_array<UnitNumbers>({
    {"sse4", "", 4, 2, 2, 1.5F},
    {"avx2", "sse4", 8, 3, 2, 1.5F},
    {"avx512", "avx2", 16, 4, 4, 1.5F},
    {"avx512_vnni", "avx2", 16, 4, 4, 2, 4},
    {"neon", "", 4, 4, 4, 1},
    {"neon_dot", "", 4, 4, 4, 1, 4},
    {"neon32", "", 4, 2, 2, 1},
});

// The loops are this CPU's narrowest. They only pack weights, which any width can do for any other.
std::vector<VectorUnit> DescribeUnits(const CpuClass& cpu) {
  std::vector<VectorUnit> units;
  for (absl::string_view name = cpu.unit; !name.empty();) {
    const UnitNumbers& numbers = *std::ranges::find(kUnitNumbers, name, &UnitNumbers::name);
    VectorUnit& unit = units.emplace_back(FindVectorUnits(Isa::kBaseline).back());
    unit.name = numbers.name;
    unit.lanes = numbers.lanes;
    unit.float_product.most_vectors = numbers.float_vectors;
    unit.int16_product = {unit.int16_product.run, numbers.integer_vectors, numbers.int16_rate};
    unit.byte_product = {};
    if (numbers.byte_rate > 0) {
      unit.byte_product = {unit.int16_product.run, numbers.integer_vectors, numbers.byte_rate};
    }
    unit.byte_product_is_signed = name == "neon_dot";
    name = numbers.narrower;
  }
  return units;
}

absl::Span<const VectorUnit> UnitsOf(const CpuClass& cpu) {
  static const auto& by_class = *[] {
    auto* lists = new std::vector<std::vector<VectorUnit>>;
    for (const CpuClass& each : CpuClasses()) lists->push_back(DescribeUnits(each));
    return lists;
  }();
  return by_class[&cpu - CpuClasses().data()];
}

}  // namespace

bool HasVectorUnit() { return HasBaselineVectors(); }

absl::Span<const VectorUnit> VectorUnits() {
  if (const CpuClass* foreign = CpuScope::Foreign()) return UnitsOf(*foreign);
  static const auto& units = *new std::vector(FindVectorUnits(ActiveIsa()));
  return units;
}

double VectorsPerSecond(const VectorUnit& unit) {
  const double widest = PeakOperationsPerSecond() / (2 * WidestUnit().lanes);
  if (unit.lanes == WidestUnit().lanes) return widest;
  // The narrowest on x86 multiplies and adds apart.
  return widest * (SplitsWidestVectors() ? 2 : 1) * (unit.lanes == 4 ? 0.6 : 0.98);
}

}  // namespace strop::simd
