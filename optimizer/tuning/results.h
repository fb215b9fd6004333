// Autotuning results, and how kernel selection picks from them.
#pragma once

#include <map>
#include <string>
#include <vector>

#include "optimizer/lowering/choice.h"
#include "optimizer/lowering/options.h"
#include "optimizer/tuning/key.h"

namespace strop {

struct KernelTime {
  // As KernelDef::Name().
  std::string kernel;
  // Wall-clock time.
  double seconds = 0;
  // The cost model would pick this kernel.
  bool is_default = false;

  friend bool operator==(const KernelTime&, const KernelTime&) = default;
};

// A node has one entry per layout in NativePlacements(), which is empty if no kernel was worth
// timing.
using TuningResults = std::map<TuningKey, std::vector<KernelTime>>;

// The results as lowering reads them, for one model.
class TunedChoices final : public MeasuredChoices {
 public:
  TunedChoices(TuningResults results, WeightPlace weights)
      : results_(std::move(results)), weights_(weights) {}

  std::vector<Choice> For(const Problem& plain, const Target& target) const override;

 private:
  TuningResults results_;
  WeightPlace weights_;
};

}  // namespace strop
