// The advisor's checkers, one per rule, and their shared helpers. No checker depends on another.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "absl/functional/function_ref.h"

#include "optimizer/advisor/advisor.h"

namespace strop {

using Findings = std::vector<Finding>;

Findings CheckBatchNorms(const Evidence& evidence);
Findings CheckLayouts(const Evidence& evidence);
Findings CheckFallbacks(const Evidence& evidence);
Findings CheckFloatIslands(const Evidence& evidence);
Findings CheckDynamicShapes(const Evidence& evidence);
Findings CheckTuning(const Evidence& evidence);
Findings CheckPrecision(const Evidence& evidence);
Findings CheckThreads(const Evidence& evidence);

// Whether saving this much per run is worth a reader's attention.
bool IsWorthSaying(const Evidence& evidence, double seconds);

// The seconds per run that `settings` save: timed if there is a profile, and otherwise by the cost
// model, on the plan that they give. 0 if the model does not work that way.
double SavingOf(const Evidence& evidence, const Settings& settings);

// Collects the nodes of one finding, each with the time that could be saved in it and a reason.
class FlaggedNodes {
 public:
  explicit FlaggedNodes(const Evidence& evidence) : evidence_(evidence) {}

  // A node without a reason counts towards the time, but is left out of Reasons().
  void Add(int node, double seconds, const std::string& reason = "");

  bool empty() const { return nodes_.empty(); }
  double seconds() const { return seconds_; }
  // "'a' and 2 more: REASON; 'b': REASON", for the reasons that cost most.
  std::string Reasons() const;
  Finding ToFinding(std::string reason, std::string action = "") const;

 private:
  struct Group {
    std::string reason;
    int first_node = 0;
    int count = 0;
    double seconds = 0;
  };

  const Evidence& evidence_;
  std::vector<int> nodes_;
  std::vector<Group> groups_;
  double seconds_ = 0;
};

// The model optimized again with every pass on, to tell a disabled pass from a declined rewrite.
class Reoptimization {
 public:
  explicit Reoptimization(const Evidence& evidence);

  const Settings& settings() const { return settings_; }
  // Counts the nodes of the reoptimized graph, subgraphs included, for which `test` holds.
  int Count(absl::FunctionRef<bool(const Node&)> test) const;
  // Why one of these passes left the step's nodes alone.
  std::optional<std::string> WhyDeclined(const Step& step,
                                         absl::Span<const absl::string_view> passes) const;

  // For a rewrite that is made here but not in the model as loaded: the cause, as a clause, and the
  // fix, as a sentence.
  std::string WhyMissed() const;
  std::string Cure() const;

 private:
  const Evidence& evidence_;
  Settings settings_;
  OptimizedGraph result_;
};

}  // namespace strop
