// Hash tables that survive a failed allocation. Abseil's record their new capacity before they
// allocate it, so after std::bad_alloc even their destructor reads out of bounds.
#pragma once

#include <unordered_map>
#include <unordered_set>

#include "absl/hash/hash.h"

namespace strop {

template <typename Key, typename Mapped>
using HashMap = std::unordered_map<Key, Mapped, absl::Hash<Key>>;

template <typename Key>
using HashSet = std::unordered_set<Key, absl::Hash<Key>>;

}  // namespace strop
