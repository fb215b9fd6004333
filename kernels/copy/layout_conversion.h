#pragma once

#include "kernels/copy/copy_list.h"
#include "schema/tensor/layout.h"
#include "schema/tensor/tensor.h"

namespace strop {

// What copies a tensor of logical sizes `dims` from one layout to another, zeroing spare channels.
CopyList LayoutCopies(DataType type, DimSpan dims, const Layout& from, const Layout& to);

// Runs those copies once.
void ConvertLayout(DataType type, DimSpan dims, const void* source, const Layout& from,
                   void* target, const Layout& to);

// The same between tensors. One in a layout has its physical sizes, and a plain one is not copied.
Tensor LaidOut(const Tensor& plain, const Layout& layout);
Tensor MadePlain(const Tensor& laid_out, DimSpan dims, const Layout& layout);

// Zeroes the channels that fill up the last block of a blocked layout.
void ZeroSpareChannels(DataType type, DimSpan dims, const Layout& layout, void* data);

}  // namespace strop
