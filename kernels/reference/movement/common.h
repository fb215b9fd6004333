// What the kernels in this folder share.
#pragma once

#include "kernels/copy/strided_copy.h"
#include "kernels/core/kernel.h"
#include "schema/ops/movement/slicing.h"

namespace strop {

void AddReferenceCopyKernels(KernelList& kernels);
void AddReferencePadKernel(KernelList& kernels);
void AddReferenceIndexingKernels(KernelList& kernels);
void AddReferenceGeneratingKernels(KernelList& kernels);
void AddReferenceTopKKernel(KernelList& kernels);
void AddReferenceSamplingKernels(KernelList& kernels);
void AddReferenceCol2ImUnpoolKernels(KernelList& kernels);
void AddReferenceResizeKernel(KernelList& kernels);

// For kernels that read about as much as they write, at the speed of memory.
absl::StatusOr<double> EstimateCopy(const Problem& problem);

// The contents of an input that the output's shape depends on, which is therefore a constant by
// now. Empty if omitted.
absl::StatusOr<Dims> ShapingInts(const Problem& problem, size_t input);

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

// Sets every element of output 0 to the one at `value`, or to zero if that is null.
void FillOutput(const KernelCall& call, const void* value);

// Elements first, first + step, ... of an axis.
struct BorderRun {
  int64_t first;
  int64_t step;
  int64_t length;
  // The border repeats itself after this many places.
  int64_t period;
};

// For Pad's edge, reflect and wrap modes: the run of input elements that fills the border from
// index `place` on, which lies outside 0..size-1.
BorderRun BorderRunAt(PadParams::Mode mode, int64_t place, int64_t size);

}  // namespace strop
