// Advice on dynamic shapes. They cost the rewrites that need static shapes, and replanning. Shape
// arithmetic is free, since it is folded for each plan.
#include <algorithm>

#include "absl/strings/str_join.h"

#include "optimizer/advisor/checkers.h"
#include "optimizer/lowering/specialize.h"
#include "schema/graph/op_def.h"

namespace strop {
namespace {

// The names of the nodes that would compute something, for inputs of these sizes.
absl::StatusOr<std::multiset<std::string>> WorkingNodes(const Graph& graph,
                                                        absl::Span<const Dims> input_dims) {
  std::vector<KnownInput> inputs;
  for (const Dims& dims : input_dims) inputs.push_back({dims});
  STROP_ASSIGN_OR_RETURN(const Graph special, Specialize(graph, inputs));
  std::multiset<std::string> names;
  for (const Node& node : special.nodes()) {
    if (!node.op->reshapes) names.insert(node.name);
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
    if (step.kernel.run && now.contains(step.name) && !then.contains(step.name)) {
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
  finding.seconds = SavingOf(evidence, pinned, finding.seconds);
  if (IsWorthSaying(evidence, finding.seconds)) findings.push_back(std::move(finding));
}

}  // namespace

Findings CheckDynamicShapes(const Evidence& evidence) {
  Findings findings;
  CheckDynamicInputs(evidence, findings);
  if (evidence.profile && IsWorthSaying(evidence, evidence.profile->replanning_seconds)) {
    findings.push_back(
        {.seconds = evidence.profile->replanning_seconds,
         .reason = "Sizes inside the model take more values than there are plans kept, so every "
                   "run plans again.",
         .action = "In the source model, give tensors that grow in a loop their final size from "
                   "the start."});
  }
  return findings;
}

}  // namespace strop
