#pragma once

#include "kernels/core/binder.h"
#include "schema/tensor/layout.h"
#include "schema/tensor/tensor.h"

namespace strop {

// Adds the phases that convert input 0, of logical sizes `dims`, to output 0 in another layout.
// They also zero the spare channels that pad a blocked layout.
void AddLayoutCopies(Binder& binder, DataType type, DimSpan dims, const Layout& from,
                     const Layout& to);

// The same at once, on the calling thread.
void ConvertLayout(DataType type, DimSpan dims, const void* source, const Layout& from,
                   void* target, const Layout& to);
// ConvertLayout through ParallelFor, which a kernel must not use.
void ConvertLayoutOnThreads(DataType type, DimSpan dims, const void* source, const Layout& from,
                            void* target, const Layout& to);

// Convert a tensor from and to the plain layout. A laid-out tensor has its physical sizes. If
// `layout` is plain, the tensor is returned without a copy. They use ParallelFor.
Tensor LaidOut(const Tensor& plain, const Layout& layout);
Tensor MadePlain(const Tensor& laid_out, DimSpan dims, const Layout& layout);

// Zeroes the channels that fill up the last block of a blocked layout.
void ZeroSpareChannels(DataType type, DimSpan dims, const Layout& layout, void* data);

}  // namespace strop
