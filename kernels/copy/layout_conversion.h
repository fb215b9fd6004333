#pragma once

#include "kernels/copy/copy_list.h"
#include "schema/tensor/layout.h"
#include "schema/tensor/tensor.h"

namespace strop {

// The copies that convert a tensor of logical sizes `dims` from one layout to another. They also
// zero the spare channels that pad a blocked layout.
CopyList LayoutCopies(DataType type, DimSpan dims, const Layout& from, const Layout& to);

// Runs those copies once.
void ConvertLayout(DataType type, DimSpan dims, const void* source, const Layout& from,
                   void* target, const Layout& to);

// Convert a tensor from and to the plain layout. A laid-out tensor has its physical sizes. If
// `layout` is plain, the tensor is returned without a copy.
Tensor LaidOut(const Tensor& plain, const Layout& layout);
Tensor MadePlain(const Tensor& laid_out, DimSpan dims, const Layout& layout);

// Zeroes the channels that fill up the last block of a blocked layout.
void ZeroSpareChannels(DataType type, DimSpan dims, const Layout& layout, void* data);

}  // namespace strop
