// Loops that take several vectors a step. Arm's in-order cores wait for every result, so they need
// independent work side by side, and a short loop anywhere pays much for its own instructions.
#pragma once

#include "kernels/microkernels/per_isa/vector.h"

namespace strop::simd::STROP_SIMD_ISA {

// As many as leave registers for a polynomial's constants.
inline constexpr int kGroupVectors = HWY_ARCH_ARM_A64 ? 4 : 2;
inline constexpr int64_t kGroupLanes = kGroupVectors * kLanes;

struct Group {
  Floats vectors[kGroupVectors];
};

HWY_INLINE Group LoadGroup(const float* x) {
  Group group;
#if HWY_ARCH_ARM_A64
  const float32x4x4_t loaded = vld1q_f32_x4(x);
  group = {
      {Floats(loaded.val[0]), Floats(loaded.val[1]), Floats(loaded.val[2]), Floats(loaded.val[3])}};
#else
  STROP_UNROLLED
  for (int v = 0; v < kGroupVectors; ++v) group.vectors[v] = Load(x + v * kLanes);
#endif
  return group;
}

HWY_INLINE void StoreGroup(const Group& group, float* y) {
  STROP_UNROLLED
  for (int v = 0; v < kGroupVectors; ++v) Store(group.vectors[v], y + v * kLanes);
}

HWY_INLINE Floats VectorOf(const Group& group, int v) { return group.vectors[v]; }
HWY_INLINE Floats VectorOf(Floats broadcast, int /*v*/) { return broadcast; }

// Applies a function of vectors. Each operand is a group, or one vector that stands for all.
template <typename Function, typename... Operands>
HWY_INLINE Group Apply(const Function& function, const Operands&... operands) {
  Group results;
  STROP_UNROLLED
  for (int v = 0; v < kGroupVectors; ++v) results.vectors[v] = function(VectorOf(operands, v)...);
  return results;
}

HWY_INLINE Group GroupOf(Floats each) {
  return Apply([each] { return each; });
}

// How many of `count` floats are left to the loops over groups.
HWY_INLINE int64_t InGroups(int64_t count) { return count & -kGroupLanes; }

// Gives a run's groups in turn, or the same vector each time.
HWY_INLINE Group Next(const float*& x) {
  Group group;
  if constexpr (HWY_ARCH_ARM_V7) {
    // Its loads take no offset, but can step the pointer.
    STROP_UNROLLED
    for (Floats& vector : group.vectors) {
      vector = Load(x);
      Advance(x, kLanes);
    }
  } else {
    group = LoadGroup(x);
    x += kGroupLanes;
  }
  return group;
}
HWY_INLINE Floats Next(Floats broadcast) { return broadcast; }

HWY_INLINE void StoreNext(const Group& group, float*& y) {
  STROP_UNROLLED
  for (const Floats& vector : group.vectors) {
    Store(vector, y);
    y += kLanes;
    if constexpr (HWY_ARCH_ARM_V7) asm("" : "+r"(y));
  }
}

// y[i] = function(sources[i]...), for whole groups. A source is a pointer, which may equal `y`, or
// a vector to broadcast.
template <typename Function, typename... Sources>
HWY_INLINE void MapGroups(float* y, size_t count, const Function& function, Sources... sources) {
  for (const float* end = y + count; y != end;) StoreNext(Apply(function, Next(sources)...), y);
}

}  // namespace strop::simd::STROP_SIMD_ISA
