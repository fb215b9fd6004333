#include "schema/support/sort.h"

#include <algorithm>
#include <utility>

namespace strop {

void SortIndices(absl::Span<size_t> indices, absl::FunctionRef<double(size_t)> key) {
  std::sort(indices.begin(), indices.end(),
            [&](size_t a, size_t b) { return std::pair(key(a), a) < std::pair(key(b), b); });
}

}  // namespace strop
