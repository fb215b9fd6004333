// Advice on dynamic shapes. They cost the rewrites that need static shapes, and binding where sizes
// change within a run. Shape arithmetic is free at unchanged sizes.
#include <algorithm>

#include "absl/strings/str_join.h"

#include "optimizer/advisor/checkers.h"
#include "optimizer/lowering/folding.h"
#include "optimizer/lowering/specialize.h"
#include "schema/graph/op_def.h"

namespace strop {
namespace {

// The names of the nodes that would compute something, for inputs of these sizes.
absl::StatusOr<std::multiset<std::string>> WorkingNodes(const Graph& graph,
                                                        absl::Span<const Dims> input_dims) {
  STROP_ASSIGN_OR_RETURN(const auto folded, WithConstantsFolded({std::shared_ptr<void>(), &graph}));
  const std::vector<Stage> stages = CutIntoStages(*folded);
  STROP_ASSIGN_OR_RETURN(const Example first, SpecializeFirst(stages.front(), input_dims));
  std::multiset<std::string> names;
  const auto add = [&](const Node& node) {
    if (!node.op->reshapes) names.insert(node.name);
  };
  std::ranges::for_each(first.graph.nodes(), add);
  for (const Stage& later : absl::MakeSpan(stages).subspan(1)) {
    for (const Node* node : later.nodes) add(*node);
  }
  return names;
}

absl::StatusOr<FlaggedNodes> NodesThatPinningRemoves(const Evidence& evidence,
                                                     const Settings& pinned) {
  STROP_ASSIGN_OR_RETURN(const OptimizedGraph optimized, evidence.reoptimize(pinned));
  STROP_ASSIGN_OR_RETURN(const auto now,
                         WorkingNodes(evidence.signature->graph, evidence.input_dims));
  STROP_ASSIGN_OR_RETURN(const auto then, WorkingNodes(optimized.graph, evidence.input_dims));
  FlaggedNodes removed(evidence);
  if (then.size() >= now.size()) return removed;
  for (int node = 0; node < evidence.node_count(); ++node) {
    const Step& step = evidence.step(node);
    if (step.has_work && now.contains(step.name) && !then.contains(step.name)) {
      removed.Add(node, evidence.nodes[node].seconds);
    }
  }
  return removed;
}

void CheckDynamicInputs(const Evidence& evidence, Findings& findings) {
  if (!evidence.settings.optimize) return;
  Settings pinned = evidence.settings;
  std::vector<std::string> flags;
  for (size_t i = 0; i < evidence.signature->inputs().size(); ++i) {
    const Port& port = evidence.signature->inputs()[i];
    if (port.value->dims()) continue;
    pinned.shapes[port.name] = evidence.input_dims[i];
    flags.push_back(absl::StrCat(
        "--shape ", Quoted(absl::StrCat(port.name, "=", ToString(evidence.input_dims[i])))));
  }
  if (flags.empty()) return;
  const absl::StatusOr<FlaggedNodes> removed = NodesThatPinningRemoves(evidence, pinned);
  if (!removed.ok() || removed->empty()) return;
  Finding finding = removed->ToFinding(
      "With its inputs' sizes known, the optimizer could fuse or remove these nodes.",
      absl::StrCat("If the sizes never change, give ", absl::StrJoin(flags, " "), "."));
  finding.seconds = SavingOf(evidence, pinned);
  if (IsWorthSaying(evidence, finding.seconds)) findings.push_back(std::move(finding));
}

}  // namespace

Findings CheckDynamicShapes(const Evidence& evidence) {
  Findings findings;
  CheckDynamicInputs(evidence, findings);
  if (evidence.profile && IsWorthSaying(evidence, evidence.profile->rebinding_seconds)) {
    findings.push_back(
        {.seconds = evidence.profile->rebinding_seconds,
         .reason = "Sizes inside the model change within a run, so its steps are bound again and "
                   "again. Tensors that grow in a loop do that."});
  }
  return findings;
}

}  // namespace strop
