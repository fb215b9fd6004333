#include "kernels/core/float_mode.h"

namespace strop {
namespace {

#if defined(__x86_64__)
// The low half is SSE's mode, and the high half the x87 unit's. MinGW's exp, log and pow compute on
// that, and Windows starts some threads with it at full precision and others not.
// Every exception masked.
constexpr FloatMode kDefaultMode = 0x037F'1F80;
// Flush to zero, and denormals are zero.
constexpr FloatMode kFlushingMode = kDefaultMode | 0x8000 | 0x40;
uint16_t ReadX87Mode() {
  uint16_t mode = 0;
  asm volatile("fnstcw %0" : "=m"(mode));
  return mode;
}
FloatMode ReadMode() { return FloatMode{ReadX87Mode()} << 16 | __builtin_ia32_stmxcsr(); }
void WriteMode(FloatMode mode) {
  __builtin_ia32_ldmxcsr(mode & 0xFFFF);
  const auto x87 = static_cast<uint16_t>(mode >> 16);
  // An exception that was raised while it was masked would trap once it no longer is.
  if (x87 != ReadX87Mode()) asm volatile("fnclex\n\tfldcw %0" : : "m"(x87));
}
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
