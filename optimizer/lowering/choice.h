// The result of kernel selection and layout assignment for one node.
#pragma once

#include <vector>

#include "kernels/core/kernel.h"

namespace strop {

// The memory layout in which a node runs, and how its kernel deals with that layout.
struct Placement {
  // Stored plans hold these numbers, so the order must not change.
  enum class Kind : uint8_t {
    // The data inputs and the outputs have `layout`, which the kernel supports.
    kNative,
    // As kNative, but input 0 stays plain: the kernel changes the layout as it computes.
    kFromPlain,
    // The data has `layout`, but the kernel sees plain tensors whose axes are in memory order. See
    // memory_order.h.
    kMemoryOrder,
    // Input 0 has `layout`. The output aliases its memory, and no kernel runs.
    kView,
    // Attention's keys and values have the axis of the keys outermost, as in a cache that a session
    // keeps (see growing_axes.h). All else is plain.
    kKeysFirst,
  };
  Kind kind = Kind::kNative;
  Layout layout;

  friend bool operator==(const Placement&, const Placement&) = default;
};

// One way to run a node: a kernel, the layouts of its operands, and its estimated or measured time.
struct Choice {
  const KernelDef* kernel = nullptr;
  // What the kernel is given. Under kMemoryOrder its shapes and axes differ from the node's.
  Problem problem;
  // The layouts of the node's inputs and outputs as the graph sees them. A constant's is ignored.
  std::vector<Layout> input_layouts;
  std::vector<Layout> output_layouts;
  double seconds = 0;
  Placement placement;
  // The kernel overwrites the spare channels that pad the last block of a blocked layout, so they
  // must be zeroed again after it.
  bool dirties_spare_channels = false;
  // See Step::tuned and Step::tunable.
  bool tuned = false;
  bool tunable = false;

  bool is_view() const { return placement.kind == Placement::Kind::kView; }
};

}  // namespace strop
