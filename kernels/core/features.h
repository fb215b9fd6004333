// What a CPU can do, as bits. Only constants, since the per-ISA microkernels include this.
#pragma once

#include <cstdint>

namespace strop {

using Features = uint32_t;

// Each stands for all that microkernels/per_isa/CMakeLists.txt lets the compiler use with it.
namespace feature {
inline constexpr Features kSse4 = 1 << 0;
inline constexpr Features kAvx2 = 1 << 1;
inline constexpr Features kAvx512 = 1 << 2;
inline constexpr Features kAvx512Vnni = 1 << 3;
inline constexpr Features kAvx512Bf16 = 1 << 4;
// VNNI on 256 bits, for CPUs without AVX-512.
inline constexpr Features kAvxVnni = 1 << 5;
// Intel's tile instructions, for int8 and bf16. Only oneDNN uses them.
inline constexpr Features kAmx = 1 << 6;
// ARMv7's NEON, with fused multiply-add.
inline constexpr Features kNeon32 = 1 << 8;
inline constexpr Features kNeon = 1 << 16;
// Armv8.2, with arithmetic on half-precision floats.
inline constexpr Features kNeonFp16 = 1 << 17;
// The dot product, sdot.
inline constexpr Features kNeonDot = 1 << 18;
// The matrix products smmla, on int8, and bfmmla, on bfloat16.
inline constexpr Features kNeonI8mm = 1 << 19;
inline constexpr Features kNeonBf16 = 1 << 20;
// WebAssembly's 128-bit SIMD, without the relaxed instructions.
inline constexpr Features kSimd128 = 1 << 24;

// The bits of each architecture.
inline constexpr Features kOfX86 = 0xFF;
inline constexpr Features kOfArm32 = 0xFF00;
inline constexpr Features kOfArm64 = 0xFF0000;
inline constexpr Features kOfWasm = 0xFF000000;
inline constexpr Features kAll = ~Features{0};
}  // namespace feature

}  // namespace strop
