#pragma once

#include <cstdint>

namespace strop {

// The part of a job that one call does: its tasks from `begin` up to `end`. In a kernel, a task is
// a piece of the output, such as an element, a row or a tile.
struct Region {
  int64_t begin;
  int64_t end;
  // Below the thread count, and unique among the calls that run at once: an index into scratch
  // memory.
  int worker;
};

}  // namespace strop
