#pragma once

#include "schema/tensor/dim.h"

namespace strop {

// The size that two sizes broadcast to, on the assumption that they do: whichever is not 1. Order
// and repeats don't matter, so a size stays provably the same however often it meets the same mask.
Dim BroadcastSize(const Dim& a, const Dim& b);

}  // namespace strop
