// A conversion goes to the source's working type, to the target's, and then to the target.
#include "kernels/common/type_conversion.h"

#include <bit>
#include <cmath>
#include <cstring>
#include <limits>

#include "schema/tensor/elements.h"

namespace strop {
namespace {

template <typename From, typename To>
void CastEach(const void* from, void* to, int64_t count) {
  const auto* __restrict x = static_cast<const From*>(from);
  auto* __restrict y = static_cast<To*>(to);
  // NOLINTNEXTLINE(bugprone-signed-char-misuse): these are numbers.
  for (int64_t i = 0; i < count; ++i) y[i] = static_cast<To>(x[i]);
}

template <typename From, typename To>
void TestEach(const void* from, void* to, int64_t count) {
  const auto* __restrict x = static_cast<const From*>(from);
  auto* __restrict y = static_cast<To*>(to);
  for (int64_t i = 0; i < count; ++i) y[i] = x[i] != 0 ? 1 : 0;
}

template <typename To>
void ClampEach(const float* x, void* to, int64_t count) {
  using Limits = std::numeric_limits<To>;
  constexpr auto kLow = static_cast<float>(Limits::min());
  const float high = std::nextafter(std::ldexp(1.0F, Limits::digits), 0.0F);
  // Two loops, since the compiler vectorizes no conversion that a branch leads to.
  std::array<float, kLongestConversion> inside;
  for (int64_t i = 0; i < count; ++i) {
    const float below = x[i] < high ? x[i] : high;
    inside[i] = below > kLow ? below : kLow;
  }
  auto* y = static_cast<To*>(to);
  for (int64_t i = 0; i < count; ++i) {
    // No float is the largest int32 or int64, so `high` lacks its low bits.
    const To past = x[i] <= high ? 0 : Limits::max();
    y[i] = static_cast<To>(static_cast<To>(inside[i]) | past);
  }
}

void ToWorkingType(DataType from, const void* x, void* y, int64_t count) {
  switch (from) {
    case DataType::kBool:
      return TestEach<uint8_t, int32_t>(x, y, count);
    case DataType::kU8:
      return CastEach<uint8_t, int32_t>(x, y, count);
    case DataType::kI8:
      return CastEach<int8_t, int32_t>(x, y, count);
    case DataType::kU16:
      return CastEach<uint16_t, int32_t>(x, y, count);
    case DataType::kI16:
      return CastEach<int16_t, int32_t>(x, y, count);
    default:
      return ConvertFloats(from, x, DataType::kF32, y, count);
  }
}

bool AllFitInt32(const float* x, int64_t count) {
  int32_t misfits = 0;
  for (int64_t i = 0; i < count; ++i) {
    misfits |= static_cast<int32_t>((std::bit_cast<int32_t>(x[i]) & 0x7FFFFFFF) >=
                                    std::bit_cast<int32_t>(0x1p31F));
  }
  return misfits == 0;
}

// `from` is a working type. Returns the type that `y` got, which is a step nearer to `to`.
DataType StepTowards(DataType from, const void* x, DataType to, void* y, int64_t count) {
  using enum DataType;
  const auto step = [&](auto loop, DataType result) {
    loop(x, y, count);
    return result;
  };
  if (from == kI64) {
    if (to == kBool) return step(TestEach<int64_t, uint8_t>, to);
    return IsFloat(to) ? step(CastEach<int64_t, float>, kF32)
                       : step(CastEach<int64_t, int32_t>, kI32);
  }
  if (from == kI32) {
    if (to == kBool) return step(TestEach<int32_t, uint8_t>, to);
    if (IsFloat(to)) return step(CastEach<int32_t, float>, kF32);
    if (to == kI64) return step(CastEach<int32_t, int64_t>, to);
    return step(SizeOf(to) == 1 ? CastEach<int32_t, uint8_t> : CastEach<int32_t, uint16_t>, to);
  }
  if (to == kBool) return step(TestEach<float, uint8_t>, to);
  const auto* floats = static_cast<const float*>(x);
  if (IsFloat(to)) {
    ConvertFloats(from, x, to, y, count);
  } else if (AllFitInt32(floats, count)) {
    return step(CastEach<float, int32_t>, kI32);
  } else {
    for (int64_t i = 0; i < count; ++i) StoreElement<double>(to, y, i, floats[i]);
  }
  return to;
}

}  // namespace

DataType WorkingTypeOf(DataType type) {
  if (IsFloat(type)) return DataType::kF32;
  return type == DataType::kI64 ? type : DataType::kI32;
}

void ConvertRun(DataType from, const void* x, DataType to, void* y, int64_t count) {
  std::array<ConversionBuffer, 2> buffers;
  size_t turn = 0;
  if (const DataType working = WorkingTypeOf(from); from != to && from != working) {
    void* next = working == to ? y : buffers[turn++].data();
    ToWorkingType(from, x, next, count);
    from = working;
    x = next;
  }
  while (from != to) {
    // Only a step to int32 or float32 may not be the last.
    const bool is_last = to == WorkingTypeOf(to)
                             ? from != DataType::kF32 || to != DataType::kI64
                             : from == WorkingTypeOf(to) || to == DataType::kBool;
    void* next = is_last ? y : buffers[turn++ % 2].data();
    from = StepTowards(from, x, to, next, count);
    x = next;
  }
  if (x != y) std::memcpy(y, x, count * SizeOf(to));
}

void ClampRun(DataType from, const void* x, DataType to, void* y, int64_t count) {
  ConversionBuffer widened;
  if (from != DataType::kF32) {
    ToWorkingType(from, x, widened.data(), count);
    x = widened.data();
  }
  const auto* floats = static_cast<const float*>(x);
  switch (to) {
    case DataType::kU8:
      return ClampEach<uint8_t>(floats, y, count);
    case DataType::kI8:
      return ClampEach<int8_t>(floats, y, count);
    case DataType::kU16:
      return ClampEach<uint16_t>(floats, y, count);
    case DataType::kI16:
      return ClampEach<int16_t>(floats, y, count);
    case DataType::kI32:
      return ClampEach<int32_t>(floats, y, count);
    default:
      return ClampEach<int64_t>(floats, y, count);
  }
}

}  // namespace strop
