#pragma once

#include "schema/tensor/layout.h"

namespace strop {

// Copies a tensor of logical sizes `dims` from one layout to another, zeroing spare channels.
void ConvertLayout(DataType type, DimSpan dims, const void* source, const Layout& from,
                   void* target, const Layout& to);

// Zeroes the channels that fill up the last block of a blocked layout.
void ZeroSpareChannels(DataType type, DimSpan dims, const Layout& layout, void* data);

}  // namespace strop
