// How fast a step could run: its work, against what the machine was measured to do.
#pragma once

#include <string>
#include <vector>

#include "optimizer/lowering/program.h"

namespace strop {

// For one thread count.
struct MachineLimits {
  struct Bandwidth {
    size_t working_set_bytes = 0;
    double bytes_per_second = 0;

    // Whether this much data is nearer to its size than to that of the level before.
    bool IsReachedBy(double bytes) const {
      return 4 * bytes >= static_cast<double>(working_set_bytes);
    }
  };

  std::string cpu;
  // In float32. It is 0, as are the bandwidths, if this CPU cannot be measured.
  double operations_per_second = 0;
  // By working set, each 16 times the last. Never empty.
  std::vector<Bandwidth> bandwidths;
};

// Of one call.
struct Work {
  // A multiply-add is two. None for a step that only moves data.
  double operations = 0;
  double bytes = 0;
  // How many of these operations the CPU does in the time of one in float32.
  double type_speedup = 1;
};

Work WorkOf(const Step& step);

// How many multiply-adds on numbers of this type take the time of one in float32.
double GemmSpeedup(DataType type);

struct Bound {
  double seconds = 0;
  // Otherwise by memory.
  bool by_compute = false;
};

// The least time for the work, were its data in a cache of its own size. 0 if unknown.
Bound BoundOf(const Work& work, const MachineLimits& machine);

}  // namespace strop
