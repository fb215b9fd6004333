// A family is the operators or the kernels of one source file, and the unit in which a kernel list
// chooses what is linked. Only the files that CMake gives STROP_LISTED_FAMILIES may ask IsLinked.
#pragma once

#include <string_view>

namespace strop {

template <typename List>
struct Family {
  const char* name;
  // Null if the family is left out.
  void (*add)(List& list);
};

// NOLINTBEGIN(misc-use-anonymous-namespace): the results differ between source files.

static consteval bool IsLinked([[maybe_unused]] std::string_view family) {
#ifdef STROP_LISTED_FAMILIES
  // Each name has a comma on both sides.
  constexpr std::string_view kListed = STROP_LISTED_FAMILIES;
  for (size_t at = 1; at + family.size() < kListed.size(); ++at) {
    if (kListed[at - 1] == ',' && kListed[at + family.size()] == ',' &&
        kListed.substr(at, family.size()) == family) {
      return true;
    }
  }
  return false;
#else
  return true;
#endif
}

// The program never mentions the function of a family that is left out, so the linker drops it.
template <typename List>
static consteval Family<List> IfListed(const char* name, void (*add)(List&)) {
  return {name, IsLinked(name) ? add : nullptr};
}

// NOLINTEND(misc-use-anonymous-namespace)

}  // namespace strop
