#pragma once

#include <cstddef>

#include "absl/functional/function_ref.h"
#include "absl/types/span.h"

namespace strop {

// Sorts by key, and equal keys by index. Each use of std::sort costs the run-only library
// kilobytes, so code that is not hot shares this one.
void SortIndices(absl::Span<size_t> indices, absl::FunctionRef<double(size_t)> key);

}  // namespace strop
