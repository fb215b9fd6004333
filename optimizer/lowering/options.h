// What a caller can ask of kernel selection and layout assignment.
#pragma once

#include <memory>
#include <optional>
#include <vector>

#include "kernels/core/kernel.h"

namespace strop {

enum class LayoutPreference : uint8_t { kAuto, kPlain, kChannelsLast, kBlocked };

struct Choice;

// Autotuning results, as kernel selection reads them.
class MeasuredChoices {
 public:
  virtual ~MeasuredChoices() = default;
  // The fastest kernel in each layout on the target, with its time in seconds of one core, as in
  // the cost model. Empty unless all the layouts were measured, at these sizes or near them.
  virtual std::vector<Choice> For(const Problem& plain, const Target& target) const = 0;
};

// The back end and the layout are preferences: a node that cannot follow one runs some other way.
struct LoweringOptions {
  // If unset, the cost model chooses.
  std::optional<Backend> backend;
  // For convolutions and pools.
  LayoutPreference layout = LayoutPreference::kAuto;
  // Measured times replace the cost model's estimates, unless a back end or a layout is preferred.
  std::shared_ptr<const MeasuredChoices> measured;
  bool follows_stored_plans = true;
  // If false, every tensor exists whole and apart from the others, for an observer to read.
  bool merges_steps = true;
  // If set, all steps that can be are grouped, in tiles of this size, whatever the cost.
  std::optional<int64_t> tile_bytes;
  // If unset, this machine. Its thread count is not read.
  std::optional<Target> target;
  // Keeps the precision f16 on a CPU that lacks it, where it is slow. A dry run then meets the
  // stages that another CPU would.
  bool emulates_f16 = false;

  bool has_preference() const { return backend || layout != LayoutPreference::kAuto; }
};

}  // namespace strop
