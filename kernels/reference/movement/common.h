// What the kernels in this folder share.
#pragma once

#include "kernels/copy/copy_list.h"
#include "kernels/copy/strided_copy.h"
#include "kernels/reference/region_work.h"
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
absl::StatusOr<double> EstimateCopy(const Problem& problem, const Target& target);

// The contents of an input that the output's shape depends on. Empty if omitted.
Dims ShapingInts(const Problem& problem, size_t input);

// A tensor seen as [outer, size, inner] around one axis.
struct AroundAxis {
  // `axis` may be negative.
  AroundAxis(DimSpan dims, int64_t axis);

  int64_t outer;
  int64_t size;
  int64_t inner;
};

// Adds a phase that copies input 0 to output 0, unless they are the same memory.
void AddInputCopy(const Problem& problem, Binder& binder);

// Adds a phase that sets every element of output 0 to the first one of an input, or to zero.
void AddOutputFill(const Problem& problem, Binder& binder, int source = CopyList::kZero);

// A `bind` for a serial kernel that writes some elements of an output that is otherwise filled.
template <RegionWork kWork, int kSource = CopyList::kZero>
absl::Status BindOnFilled(const Problem& problem, Binder& binder) {
  AddOutputFill(problem, binder, kSource);
  return BindWork(binder, kWork);
}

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
