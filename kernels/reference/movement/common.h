// What the kernels in this folder share.
#pragma once

#include <cstring>

#include "kernels/core/kernel.h"

namespace strop {

void AddReferenceCopyKernels(KernelList& kernels);
void AddReferencePadKernel(KernelList& kernels);
void AddReferenceIndexingKernels(KernelList& kernels);
void AddReferenceGeneratingKernels(KernelList& kernels);
void AddReferenceTopKKernel(KernelList& kernels);
void AddReferenceSamplingKernels(KernelList& kernels);
void AddReferenceFoldingKernels(KernelList& kernels);
void AddReferenceResizeKernel(KernelList& kernels);

// For kernels that read about as much as they write, at the speed of memory.
absl::StatusOr<double> EstimateCopy(const Problem& problem);

// A tensor seen as [outer, size, inner] around one axis.
struct AroundAxis {
  // `axis` may be negative.
  AroundAxis(DimSpan dims, int64_t axis);

  int64_t outer;
  int64_t size;
  int64_t inner;
};

// Copies `count` elements to other memory, on several threads.
void CopyDense(size_t element_size, int64_t count, const void* source, void* target);
// Repeats the element at `value`, or zero if that is null, over every index of `dims`.
void FillStrided(size_t element_size, DimSpan dims, const void* value, void* target,
                 DimSpan target_strides);

// Sets every element of output 0 in the same way.
void FillOutput(const KernelCall& call, const void* value);

// Elements first, first + step, ... of an axis.
struct BorderRun {
  int64_t first;
  int64_t step;
  int64_t length;
};

// What lies from `place` on, outside the places 0..size-1, under one of Pad's repeating modes.
BorderRun BorderRunAt(absl::string_view mode, int64_t place, int64_t size);

// memcpy, without a call for the sizes of single elements.
inline void CopyBytes(std::byte* target, const std::byte* source, size_t size) {
  if (size == sizeof(uint32_t)) {
    std::memcpy(target, source, sizeof(uint32_t));
  } else if (size == sizeof(uint64_t)) {
    std::memcpy(target, source, sizeof(uint64_t));
  } else {
    std::memcpy(target, source, size);
  }
}

}  // namespace strop
