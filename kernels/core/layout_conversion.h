#pragma once

#include "kernels/core/copy_list.h"
#include "schema/tensor/layout.h"

namespace strop {

// What copies a tensor of logical sizes `dims` from one layout to another, zeroing spare channels.
CopyList LayoutCopies(DataType type, DimSpan dims, const Layout& from, const Layout& to);

// Runs those copies once.
void ConvertLayout(DataType type, DimSpan dims, const void* source, const Layout& from,
                   void* target, const Layout& to);

// Zeroes the channels that fill up the last block of a blocked layout.
void ZeroSpareChannels(DataType type, DimSpan dims, const Layout& layout, void* data);

}  // namespace strop
