#include "kernels/core/float_mode.h"

namespace strop {
namespace {

#if defined(__x86_64__)
// Every exception masked.
constexpr FloatMode kDefaultMode = 0x1F80;
// Flush to zero, and denormals are zero.
constexpr FloatMode kFlushingMode = kDefaultMode | 0x8000 | 0x40;
FloatMode ReadMode() { return __builtin_ia32_stmxcsr(); }
void WriteMode(FloatMode mode) { __builtin_ia32_ldmxcsr(mode); }
#elif defined(__aarch64__)
constexpr FloatMode kDefaultMode = 0;
constexpr FloatMode kFlushingMode = 1 << 24;
FloatMode ReadMode() {
  uint64_t mode = 0;
  asm volatile("mrs %0, fpcr" : "=r"(mode));
  return static_cast<FloatMode>(mode);
}
void WriteMode(FloatMode mode) { asm volatile("msr fpcr, %0" : : "r"(uint64_t{mode})); }
#elif defined(__arm__) && defined(__ARM_FP)
constexpr FloatMode kDefaultMode = 0;
constexpr FloatMode kFlushingMode = 1 << 24;
FloatMode ReadMode() { return __builtin_arm_get_fpscr(); }
void WriteMode(FloatMode mode) { __builtin_arm_set_fpscr(mode); }
#else
constexpr FloatMode kDefaultMode = 0;
constexpr FloatMode kFlushingMode = 0;
FloatMode ReadMode() { return 0; }
void WriteMode(FloatMode /*mode*/) {}
#endif

}  // namespace

FloatMode CurrentFloatMode() { return ReadMode(); }

FloatMode DefaultFloatMode() { return kDefaultMode; }

FloatMode FlushingFloatMode() { return kFlushingMode; }

FloatMode ExchangeFloatMode(FloatMode mode) {
  const FloatMode old = ReadMode();
  if (mode != old) WriteMode(mode);
  return old;
}

FloatModeScope::FloatModeScope(FloatMode mode) : outer_(ExchangeFloatMode(mode)) {}

FloatModeScope::~FloatModeScope() { ExchangeFloatMode(outer_); }

}  // namespace strop
