#pragma once

#include <cstdint>
#include <cstdlib>
#include <string>

namespace strop {

struct Seeds {
  uint64_t first;
  uint64_t count;
};

// STROP_RANDOM_SEED and STROP_RANDOM_GRAPHS, where they are set.
inline Seeds SeedsFromEnvironment(uint64_t usual_count) {
  const auto number = [](const char* name, uint64_t usual) -> uint64_t {
    const char* text = std::getenv(name);
    return text != nullptr ? std::stoull(text) : usual;
  };
  return {number("STROP_RANDOM_SEED", 0), number("STROP_RANDOM_GRAPHS", usual_count)};
}

}  // namespace strop
