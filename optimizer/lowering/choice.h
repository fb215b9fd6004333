#pragma once

#include <vector>

#include "kernels/core/kernel.h"

namespace strop {

// How a node meets memory.
struct Placement {
  // Stored plans hold these numbers.
  enum class Kind : uint8_t {
    // Its data inputs and its outputs have the layout, and the kernel knows it.
    kNative,
    // The same, but input 0 stays plain.
    kFromPlain,
    // Its data has the layout, and the kernel is given a plain problem in the order of memory.
    kMemoryOrder,
    // Input 0 has the layout. The output is its memory, read another way, and nothing runs.
    kView,
  };
  Kind kind = Kind::kNative;
  Layout layout;

  friend bool operator==(const Placement&, const Placement&) = default;
};

// One way to run a node.
struct Choice {
  const KernelDef* kernel = nullptr;
  // What the kernel is given, which may be the node restated in the order of memory.
  Problem problem;
  // The layouts of the node's own inputs and outputs. A constant's does not matter.
  std::vector<Layout> input_layouts;
  std::vector<Layout> output_layouts;
  double seconds = 0;
  Placement placement;
  // The kernel treats spare channels as data, so they must be zeroed after it.
  bool dirties_spare_channels = false;
  // As in Step.
  bool tuned = false;
  bool tunable = false;

  bool is_view() const { return placement.kind == Placement::Kind::kView; }
};

}  // namespace strop
