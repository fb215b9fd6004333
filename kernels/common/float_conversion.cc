// The conversions choose by masks, not by branches, so that the compiler vectorizes their loops.
#include "kernels/common/float_conversion.h"

#include <algorithm>
#include <bit>

#include "kernels/core/parallel.h"

namespace strop {
namespace {

constexpr int32_t kFloatInfinityBits = 0x7F800000;
// What the exponents' biases differ by, in the place of a float's exponent.
constexpr int32_t kHalfRebias = (127 - 15) << 23;

uint32_t Blend(bool condition, uint32_t yes, uint32_t no) {
  const uint32_t mask = -static_cast<uint32_t>(condition);
  return (yes & mask) | (no & ~mask);
}

struct SingleFormat {
  using Stored = float;
  static float Widen(float value) { return value; }
  static float Narrow(float value) { return value; }
};

struct BrainFormat {
  using Stored = uint16_t;
  static float Widen(uint16_t bits) { return std::bit_cast<float>(uint32_t{bits} << 16); }
  static uint16_t Narrow(float value) {
    const auto bits = std::bit_cast<uint32_t>(value);
    const bool is_nan = static_cast<int32_t>(bits & 0x7FFFFFFF) > kFloatInfinityBits;
    return Blend(is_nan, bits | 0x400000, bits + 0x7FFF + ((bits >> 16) & 1)) >> 16;
  }
};

struct HalfFormat {
  using Stored = uint16_t;
  static float Widen(uint16_t bits) {
    const int32_t magnitude = bits & 0x7FFF;
    const auto subnormal = std::bit_cast<uint32_t>(static_cast<float>(magnitude) * 0x1p-24F);
    // Infinity and NaN keep an exponent of all ones.
    const uint32_t normal =
        (magnitude << 13) + kHalfRebias + Blend(magnitude >= 0x7C00, kHalfRebias, 0);
    return std::bit_cast<float>((bits & 0x8000U) << 16 |
                                Blend(magnitude < 0x400, subnormal, normal));
  }
  static uint16_t Narrow(float value) {
    const auto bits = std::bit_cast<uint32_t>(value);
    const auto magnitude = static_cast<int32_t>(bits & 0x7FFFFFFF);
    // Floats near 0.5 are spaced as subnormal halves are, so the addition does the rounding.
    const uint32_t subnormal = std::bit_cast<uint32_t>(std::bit_cast<float>(magnitude) + 0.5F) -
                               std::bit_cast<uint32_t>(0.5F);
    const uint32_t normal = (magnitude - kHalfRebias + 0xFFF + ((bits >> 13) & 1)) >> 13;
    const uint32_t finite = Blend(magnitude < std::bit_cast<int32_t>(0x1p-14F), subnormal, normal);
    const uint32_t beyond = Blend(magnitude > kFloatInfinityBits, 0x7E00, 0x7C00);
    return ((bits >> 16) & 0x8000) |
           Blend(magnitude < std::bit_cast<int32_t>(0x1p16F), finite, beyond);
  }
};

template <typename Body>
void WithFloatFormat(DataType type, const Body& body) {
  if (type == DataType::kF16) return body(HalfFormat());
  if (type == DataType::kBF16) return body(BrainFormat());
  body(SingleFormat());
}

}  // namespace

void ConvertFloats(DataType from, const void* input, DataType to, void* output, int64_t count) {
  WithFloatFormat(from, [&]<typename From>(From) {
    WithFloatFormat(to, [&]<typename To>(To) {
      const auto* x = static_cast<const typename From::Stored*>(input);
      auto* y = static_cast<typename To::Stored*>(output);
      if constexpr (std::is_same_v<From, To>) {
        std::copy_n(x, count, y);
      } else {
        for (int64_t i = 0; i < count; ++i) y[i] = To::Narrow(From::Widen(x[i]));
      }
    });
  });
}

void ConvertFloatsOnThreads(const Tensor& input, DataType to, void* output) {
  const auto* x = static_cast<const std::byte*>(input.data());
  auto* y = static_cast<std::byte*>(output);
  ParallelFor(input.count(), 1, [&](Region region) {
    ConvertFloats(input.type(), x + region.begin * SizeOf(input.type()), to,
                  y + region.begin * SizeOf(to), region.end - region.begin);
  });
}

Constant ConvertedFloats(const Constant& constant, DataType to) {
  const auto recipe = [](absl::Span<const Tensor> sources, Tensor& result) {
    ConvertFloatsOnThreads(sources[0], result.type(), result.mutable_data());
  };
  return Constant::Derived(to, constant.dims(), {constant}, recipe, /*sample_factor=*/1);
}

}  // namespace strop
