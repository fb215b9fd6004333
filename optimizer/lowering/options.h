#pragma once

#include <memory>
#include <optional>
#include <vector>

#include "kernels/core/kernel.h"

namespace strop {

enum class LayoutPreference : uint8_t { kAuto, kPlain, kChannelsLast, kBlocked };

struct Choice;

// What the tuner has measured.
class MeasuredChoices {
 public:
  virtual ~MeasuredChoices() = default;
  // The fastest kernel in each layout at the current ThreadCount(), with its time in the cost
  // model's unit. Empty unless all the layouts were measured.
  virtual std::vector<Choice> For(const Problem& plain) const = 0;
};

// The back end and the layout are preferences: a node that cannot follow one runs some other way.
struct LoweringOptions {
  // Nothing lets the cost model choose.
  std::optional<Backend> backend;
  // For convolutions and pools.
  LayoutPreference layout = LayoutPreference::kAuto;
  // Takes the place of estimates, unless there is a preference.
  std::shared_ptr<const MeasuredChoices> measured;
  bool follows_stored_plans = true;

  bool has_preference() const { return backend || layout != LayoutPreference::kAuto; }
};

}  // namespace strop
