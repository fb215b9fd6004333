#pragma once

#include <vector>

#include "kernels/core/kernel.h"

namespace strop {

// One way to run a node.
struct Choice {
  const KernelDef* kernel = nullptr;
  // What the kernel is given, which may be the node restated in the order of memory.
  Problem problem;
  // The layouts of the node's own inputs and outputs. A constant's does not matter.
  std::vector<Layout> input_layouts;
  std::vector<Layout> output_layouts;
  double seconds = 0;
  // The output is input 0's memory, read another way, and nothing runs.
  bool is_view = false;
  // The kernel treats spare channels as data, so they must be zeroed after it.
  bool dirties_spare_channels = false;
};

}  // namespace strop
