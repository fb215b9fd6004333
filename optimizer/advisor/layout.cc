// Advice on transposes and layout conversions, and on a --layout that is faster or slower.
#include <algorithm>

#include "absl/strings/str_join.h"

#include "kernels/registry.h"
#include "optimizer/advisor/checkers.h"
#include "schema/graph/op_def.h"
#include "schema/ops/transpose.h"
#include "schema/support/text.h"

namespace strop {
namespace {

// Whether the step runs in any layout, and so cannot be the cause of a conversion.
bool FollowsAnyLayout(const Step& step) {
  const OpDef& op = *step.problem.op;
  return op.elementwise || op.axes || ConvertsLayout(step) ||
         (op.id == op::kTranspose && !step.has_work);
}

bool HasOnlyPlainKernels(const Step& step) {
  return std::ranges::none_of(KernelsFor(step.problem.op->id), [](const KernelDef& kernel) {
    return kernel.layouts.channels_last || kernel.layouts.blocked;
  });
}

// The nearest producer or reader that needs a particular layout, or kNone if a model input or
// output comes first.
int NearestLayoutSensitiveNode(const Evidence& evidence, int node,
                               std::vector<int> PlannedNode::*neighbours) {
  for (;;) {
    const std::vector<int>& next = evidence.nodes[node].*neighbours;
    const auto found = std::ranges::find_if(next, [](int other) { return other >= 0; });
    if (found == next.end()) return PlannedNode::kNone;
    node = *found;
    if (!FollowsAnyLayout(evidence.step(node))) return node;
  }
}

enum class ReorderCause : uint8_t { kTranspose, kPlainOperator, kModelEdge, kKernels };

struct ReorderBlame {
  ReorderCause cause;
  int node = PlannedNode::kNone;
  const char* edge = nullptr;
};

ReorderBlame BlameForReorder(const Evidence& evidence, int node) {
  if (!ConvertsLayout(evidence.step(node))) return {ReorderCause::kTranspose};
  const int after = NearestLayoutSensitiveNode(evidence, node, &PlannedNode::readers);
  const int before = NearestLayoutSensitiveNode(evidence, node, &PlannedNode::producers);
  for (const int other : {after, before}) {
    if (other >= 0 && HasOnlyPlainKernels(evidence.step(other))) {
      return {ReorderCause::kPlainOperator, other};
    }
  }
  if (after < 0 || before < 0) {
    return {.cause = ReorderCause::kModelEdge, .edge = after < 0 ? "output" : "input"};
  }
  return {ReorderCause::kKernels};
}

// The transposes or layout conversions that have the same cause, and are forced by the same
// operator.
struct ReorderGroup {
  FlaggedNodes reorders;
  std::set<int> forcing;
  std::set<std::string> edges;
};

Finding DescribeReorders(const Evidence& evidence, ReorderCause cause, const ReorderGroup& group) {
  const FlaggedNodes& reorders = group.reorders;
  const std::set<int>& forcing = group.forcing;
  std::string nodes;
  if (!forcing.empty()) {
    const Step& first = evidence.step(*forcing.begin());
    nodes = DescribeNode(first.name, MainOp(first));
    if (forcing.size() > 1) absl::StrAppend(&nodes, " and ", forcing.size() - 1, " more like it");
  }
  switch (cause) {
    case ReorderCause::kTranspose:
      return reorders.ToFinding("Transposes move data, because no choice of layouts absorbs them.");
    case ReorderCause::kPlainOperator:
      return reorders.ToFinding(
          absl::StrCat("Layout conversions are forced by ", nodes,
                       ": that operator needs the model's own order of axes."));
    default:
      return reorders.ToFinding(absl::StrCat("Each run converts the model's ",
                                             absl::StrJoin(group.edges, " and "),
                                             ", since its kernels use another layout."));
  }
}

void CheckReorders(const Evidence& evidence, Findings& findings) {
  std::map<std::pair<ReorderCause, std::string>, ReorderGroup> groups;
  for (int node = 0; node < evidence.node_count(); ++node) {
    if (!Reorders(evidence.step(node))) continue;
    const ReorderBlame blame = BlameForReorder(evidence, node);
    // The layout search found those kernels worth their conversions.
    if (blame.cause == ReorderCause::kKernels) continue;
    const std::string op = blame.node >= 0 ? MainOp(evidence.step(blame.node)) : "";
    ReorderGroup& group =
        groups.try_emplace({blame.cause, op}, ReorderGroup{FlaggedNodes(evidence)}).first->second;
    // Only half the time of reordering a model input can be saved. The rest is cache misses, which
    // its next reader would pay instead.
    const PlannedNode& reorder = evidence.nodes[node];
    group.reorders.Add(node, reorder.model_inputs.empty() ? reorder.seconds : reorder.seconds / 2);
    if (blame.node >= 0) group.forcing.insert(blame.node);
    if (blame.edge != nullptr) group.edges.insert(blame.edge);
  }
  for (const auto& [key, group] : groups) {
    if (!IsWorthSaying(evidence, group.reorders.seconds())) continue;
    findings.push_back(DescribeReorders(evidence, key.first, group));
  }
}

// Needs a profile: only timing the model without --layout can tell whether that option slows it.
void CheckLayoutPreference(const Evidence& evidence, Findings& findings) {
  if (!evidence.profile || evidence.settings.lowering.layout == LayoutPreference::kAuto) return;
  Finding finding{.action = "Drop --layout."};
  std::set<std::string> layouts;
  for (int node = 0; node < evidence.node_count(); ++node) {
    const Step& step = evidence.step(node);
    if (FollowsAnyLayout(step) || HasOnlyPlainKernels(step)) continue;
    finding.nodes.push_back(node);
    layouts.insert(step.result.layout.Name(step.result.rank()));
  }
  if (finding.nodes.empty()) return;
  Settings unforced = evidence.settings;
  unforced.lowering.layout = LayoutPreference::kAuto;
  finding.seconds = SavingOf(evidence, unforced);
  finding.reason = absl::StrCat("The layout that was asked for (", absl::StrJoin(layouts, ", "),
                                ") does not suit this CPU: Strop's own choice ran faster.");
  if (IsWorthSaying(evidence, finding.seconds)) findings.push_back(std::move(finding));
}

// Needs a profile: by the cost model, the layouts that were chosen are the best.
void CheckUniformLayouts(const Evidence& evidence, Findings& findings) {
  if (!evidence.profile || evidence.settings.lowering.layout != LayoutPreference::kAuto) return;
  FlaggedNodes conversions(evidence);
  int count = 0;
  for (int node = 0; node < evidence.node_count(); ++node) {
    if (!ConvertsLayout(evidence.step(node))) continue;
    conversions.Add(node, evidence.nodes[node].seconds);
    ++count;
  }
  if (!IsWorthSaying(evidence, conversions.seconds())) return;
  for (const auto& [layout, flag] : {std::pair(LayoutPreference::kChannelsLast, "channels-last"),
                                     {LayoutPreference::kPlain, "plain"}}) {
    Settings uniform = evidence.settings;
    uniform.lowering.layout = layout;
    const absl::StatusOr<PlanOutline> plan = evidence.replan(uniform);
    if (!plan.ok() || plan->conversions >= count) continue;
    const double saved = SavingOf(evidence, uniform);
    if (!IsWorthSaying(evidence, saved) || (!findings.empty() && saved <= findings[0].seconds)) {
      continue;
    }
    findings = {conversions.ToFinding(
        absl::StrCat("With one layout for all convolutions and pools, ", count - plan->conversions,
                     " of ", Counted(count, "layout conversion"),
                     " went away, and the model ran faster."),
        absl::StrCat("Use --layout ", flag, "."))};
    findings[0].seconds = saved;
  }
}

}  // namespace

Findings CheckLayouts(const Evidence& evidence) {
  Findings findings;
  CheckLayoutPreference(evidence, findings);
  CheckUniformLayouts(evidence, findings);
  // If the choice of layout is at fault, the conversions are only its symptom.
  if (findings.empty()) CheckReorders(evidence, findings);
  return findings;
}

}  // namespace strop
