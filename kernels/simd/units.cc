#include "kernels/simd/units.h"

#include <vector>

#include "kernels/core/cost.h"
#include "kernels/core/cpu.h"
#include "kernels/core/processor.h"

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
  std::vector<VectorUnit> units;
  [[maybe_unused]] const auto add = [&](const char* name) -> VectorUnit& {
    return units.emplace_back(VectorUnit{.name = name});
  };
#if defined(__x86_64__)
  if (isa >= Isa::kAvx512) avx512::AddEveryLoop(add(isa > Isa::kAvx512 ? "avx512_vnni" : "avx512"));
  if (isa >= Isa::kAvx512Vnni) avx512_vnni::AddIntegerProducts(units.back());
  if (isa >= Isa::kAvx2) avx2::AddEveryLoop(add("avx2"));
  sse4::AddEveryLoop(add("sse4"));
#elif defined(__aarch64__)
  neon::AddEveryLoop(add(HasArmDotProduct() ? "neon_dot" : "neon"));
  if (HasArmDotProduct()) neon_dot::AddIntegerProducts(units.back());
#elif defined(__arm__)
  neon::AddEveryLoop(add("neon"));
#endif
  return units;
}

}  // namespace

bool HasVectorUnit() { return HasBaselineVectors(); }

absl::Span<const VectorUnit> VectorUnits() {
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
