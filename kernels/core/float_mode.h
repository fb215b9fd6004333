// The calling thread's floating-point control register.
#pragma once

#include <cstdint>

namespace strop {

using FloatMode = uint32_t;

FloatMode CurrentFloatMode();
// What a process starts with.
FloatMode DefaultFloatMode();

// Rounds to nearest, traps nothing, and takes subnormal numbers for zero: many processors spend a
// hundred cycles on each.
FloatMode RunningFloatMode();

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
