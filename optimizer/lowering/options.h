#pragma once

#include <optional>

#include "kernels/core/kernel.h"

namespace strop {

enum class LayoutPreference : uint8_t { kAuto, kPlain, kChannelsLast, kBlocked };

// Both are preferences: a node that cannot follow one runs some other way.
struct LoweringOptions {
  // Nothing lets the cost model choose.
  std::optional<Backend> backend;
  // For convolutions and pools.
  LayoutPreference layout = LayoutPreference::kAuto;
};

}  // namespace strop
