// Casts to and from float32.
#include "kernels/microkernels/per_isa/requantize.h"

namespace strop::simd::STROP_SIMD_ISA {
namespace {

// Without F16C, Highway's conversions neither round nor keep infinities.
constexpr bool kConvertsHalves = HWY_TARGET != HWY_SSE4;

constexpr hn::ScalableTag<uint32_t> kFloatBits;
constexpr hn::Rebind<uint16_t, IntTag> kBrainBits;
constexpr hn::Rebind<hwy::float16_t, FloatTag> kHalves;

// Sees numbers, and tells whether all were below a magnitude. NaN is above infinity.
class MagnitudeScreen {
 public:
  static constexpr int32_t kNoNumber = 0x7F800001;
  static constexpr int32_t kPastInt32 = (127 + 31) << 23;

  HWY_INLINE Floats See(Floats x) {
    largest_ = hn::Max(largest_, hn::And(hn::BitCast(kInts, x), SplatInt(INT32_MAX)));
    return x;
  }
  HWY_INLINE bool AllBelow(int32_t bits) const {
    return hn::AllTrue(kInts, largest_ < SplatInt(bits));
  }

 private:
  Ints largest_ = SplatInt(0);
};

HWY_FLATTEN bool CastToFloats(CastType from, const void* x, float* y, int64_t count) {
  MagnitudeScreen screen;
  const auto map = [&](auto tag, const auto& widen) {
    const auto* elements = static_cast<const hn::TFromD<decltype(tag)>*>(x);
    for (int64_t i = 0; i < count; i += kLanes) Store(widen(LoadAs(tag, elements + i)), y + i);
  };
  const auto of_bytes = [](auto bytes) { return ToFloats(hn::PromoteTo(kInts, bytes)); };
  switch (from) {
    case CastType::kBool:
      map(kNarrowBytes, [&](auto bytes) { return AtMost(of_bytes(bytes), Splat(1)); });
      break;
    case CastType::kU8:
      map(kNarrowBytes, of_bytes);
      break;
    case CastType::kI8:
      map(hn::Rebind<int8_t, IntTag>(), of_bytes);
      break;
    case CastType::kI32:
      map(kInts, [](Ints ints) { return ToFloats(ints); });
      break;
    case CastType::kF16:
      if constexpr (!kConvertsHalves) return false;
      map(kHalves, [&](auto halves) { return screen.See(hn::PromoteTo(kFloats, halves)); });
      break;
    case CastType::kBF16:
      map(kBrainBits, [](auto bits) {
        return hn::BitCast(kFloats, hn::ShiftLeft<16>(hn::PromoteTo(kInts, bits)));
      });
      break;
  }
  return screen.AllBelow(MagnitudeScreen::kNoNumber);
}

HWY_FLATTEN bool CastFromFloats(const float* x, CastType to, void* y, int64_t count) {
  MagnitudeScreen screen;
  const auto map = [&](int64_t size, const auto& store) {
    for (int64_t i = 0; i < count; i += kLanes)
      store(screen.See(Load(x + i)), static_cast<char*>(y) + size * i);
  };
  switch (to) {
    case CastType::kBool:
      map(1, [](Floats v, char* at) {
        StoreLowBytes(hn::IfThenZeroElse(hn::RebindMask(kInts, v == Splat(0)), SplatInt(1)), at,
                      kLanes);
      });
      return true;
    case CastType::kU8:
    case CastType::kI8:
      map(1, [](Floats v, char* at) { StoreLowBytes(WholeToInts(v), at, kLanes); });
      return screen.AllBelow(MagnitudeScreen::kPastInt32);
    case CastType::kI32:
      map(4, [](Floats v, char* at) { Store(WholeToInts(v), at); });
      return screen.AllBelow(MagnitudeScreen::kPastInt32);
    case CastType::kF16:
      if constexpr (!kConvertsHalves) return false;
      map(2, [](Floats v, char* at) { Store(hn::DemoteTo(kHalves, v), at); });
      break;
    case CastType::kBF16:
      map(2, [](Floats v, char* at) {
        // To nearest, and ties to even.
        const auto bits = hn::BitCast(kFloatBits, v);
        const auto odd = hn::And(hn::ShiftRight<16>(bits), hn::Set(kFloatBits, 1));
        Store(hn::TruncateTo(kBrainBits,
                             hn::ShiftRight<16>(bits + odd + hn::Set(kFloatBits, 0x7FFF))),
              at);
      });
      break;
  }
  return screen.AllBelow(MagnitudeScreen::kNoNumber);
}

}  // namespace

void AddCasts(MicrokernelTable& ukernels) { ukernels.cast = {CastToFloats, CastFromFloats}; }

}  // namespace strop::simd::STROP_SIMD_ISA
