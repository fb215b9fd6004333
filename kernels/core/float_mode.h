// The calling thread's floating-point control register.
#pragma once

#include <cstdint>

namespace strop {

using FloatMode = uint32_t;

FloatMode CurrentFloatMode();
// What a process starts with: IEEE arithmetic that rounds to nearest and traps nothing.
FloatMode DefaultFloatMode();
// The same, but subnormal numbers count as zero.
FloatMode FlushingFloatMode();

// ARMv7's vector instructions take subnormal numbers for zero in any mode.
#if defined(__arm__) && defined(__ARM_NEON)
inline constexpr bool kVectorsAlwaysFlush = true;
#else
inline constexpr bool kVectorsAlwaysFlush = false;
#endif

// Sets the mode, then restores the caller's.
class FloatModeScope {
 public:
  explicit FloatModeScope(FloatMode mode);
  ~FloatModeScope();
  FloatModeScope(const FloatModeScope&) = delete;
  FloatModeScope& operator=(const FloatModeScope&) = delete;

 private:
  FloatMode outer_;
};

// Returns the old mode.
FloatMode ExchangeFloatMode(FloatMode mode);

}  // namespace strop
