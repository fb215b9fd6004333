// Stages and subgraphs are compiled only when a run reaches them, so a run is how to find them.
#pragma once

#include <memory>
#include <vector>

#include "runtime/executor.h"
#include "runtime/plan.h"

namespace strop {

// A model, and one call to it.
struct SampleCall {
  std::shared_ptr<const ModelDefinition> model;
  Precision precision = Precision::kAuto;
  size_t signature = 0;
  std::vector<Tensor> inputs;
  int threads = 1;
};

// A session of its own that has made the call, and can make it again. It follows no stored plan.
class DryRun {
 public:
  static absl::StatusOr<DryRun> Of(const SampleCall& call, LoweringOptions options = {});

  // In the order of compiling.
  const std::vector<PlannedStage>& stages() const { return *stages_; }
  std::vector<PlannedStage> TakeStages() && { return std::move(*stages_); }
  Executor& executor() const { return *executor_; }

 private:
  std::shared_ptr<std::vector<PlannedStage>> stages_;
  std::unique_ptr<Executor> executor_;
};

}  // namespace strop
