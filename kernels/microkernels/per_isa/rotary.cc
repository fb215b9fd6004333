// Rotary embedding of one row. Products are rounded before they are added, as in the separate
// operators.
#include "kernels/microkernels/per_isa/vector.h"

namespace strop::simd::STROP_SIMD_ISA {
namespace {

// Each of half as many floats, twice.
HWY_INLINE Floats LoadDoubled(const float* x, int64_t lanes) {
  const hn::Repartition<uint64_t, FloatTag> pairs;
  const auto wide =
      hn::PromoteTo(pairs, LoadFirst(hn::Rebind<uint32_t, decltype(pairs)>(), x, lanes / 2));
  return hn::BitCast(kFloats, hn::Or(wide, hn::ShiftLeft<32>(wide)));
}

HWY_FLATTEN void Rotate(const Rotation& rotation, const float* x, const float* cos,
                        const float* sin, float* y) {
  const int64_t pairs = rotation.pairs;
  const bool per_element = rotation.per_element;
  if (rotation.interleaved) {
    return ForEachVector(2 * pairs, [&](int64_t i, int64_t lanes) {
      const auto table = [&](const float* numbers) {
        return per_element ? LoadFirst(kFloats, numbers + i, lanes)
                           : LoadDoubled(numbers + i / 2, lanes);
      };
      const Floats values = LoadFirst(kFloats, x + i, lanes);
      const Floats partners = hn::Reverse2(kFloats, values);
      StoreFirst(values * table(cos) + hn::OddEven(partners, hn::Neg(partners)) * table(sin), y + i,
                 lanes);
    });
  }
  const int64_t second = per_element ? pairs : 0;
  ForEachVector(pairs, [&](int64_t i, int64_t lanes) {
    const auto at = [&](const float* numbers) { return LoadFirst(kFloats, numbers + i, lanes); };
    const Floats a = at(x);
    const Floats b = at(x + pairs);
    StoreFirst(a * at(cos) - b * at(sin), y + i, lanes);
    StoreFirst(b * at(cos + second) + a * at(sin + second), y + pairs + i, lanes);
  });
}

}  // namespace

void AddRotary(MicrokernelTable& ukernels) { ukernels.rotate = Rotate; }

}  // namespace strop::simd::STROP_SIMD_ISA
