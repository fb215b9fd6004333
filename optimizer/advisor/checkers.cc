#include "optimizer/advisor/checkers.h"

#include <algorithm>

#include "absl/strings/str_join.h"

#include "schema/ops/control_flow.h"

namespace strop {
namespace {

// A saving below this share of a run, or below this time, is lost in timing noise.
constexpr double kLeastShare = 0.05;
constexpr double kLeastSeconds = 10e-6;
constexpr size_t kMostReasons = 3;

// Cuts a long name at its first ';'. TFLite names a fused node by joining the names of its parts.
std::string Abridged(const std::string& name) {
  constexpr size_t kLongest = 80;
  const size_t end = name.find(';');
  return name.size() > kLongest && end != std::string::npos ? name.substr(0, end) + ";..." : name;
}

int CountNodes(const Graph& graph, absl::FunctionRef<bool(const Node&)> test) {
  int count = 0;
  for (const Node& node : graph.nodes()) {
    count += test(node) ? 1 : 0;
    for (const auto& inner : SubgraphsOf(node)) count += CountNodes(*inner, test);
  }
  return count;
}

}  // namespace

bool IsWorthSaying(const Evidence& evidence, double seconds) {
  const double whole = evidence.profile ? evidence.profile->run_seconds : evidence.NodeSeconds();
  return seconds >= std::max(kLeastSeconds, kLeastShare * whole);
}

double SavingOf(const Evidence& evidence, const Settings& settings) {
  if (evidence.profile) return evidence.profile->try_settings(settings).value_or(0);
  const absl::StatusOr<PlanOutline> plan = evidence.replan(settings);
  return plan.ok() ? evidence.NodeSeconds() - plan->seconds : 0;
}

void FlaggedNodes::Add(int node, double seconds, const std::string& reason) {
  nodes_.push_back(node);
  seconds_ += seconds;
  if (reason.empty()) return;
  auto group = std::ranges::find(groups_, reason, &Group::reason);
  if (group == groups_.end()) group = groups_.insert(group, {reason, node});
  ++group->count;
  group->seconds += seconds;
}

std::string FlaggedNodes::Reasons() const {
  std::vector<Group> groups = groups_;
  std::ranges::stable_sort(groups, std::greater(), &Group::seconds);
  groups.resize(std::min(groups.size(), kMostReasons));
  return absl::StrJoin(groups, "; ", [&](std::string* text, const Group& group) {
    absl::StrAppend(text, Quoted(Abridged(evidence_.step(group.first_node).name)),
                    group.count > 1 ? absl::StrCat(" and ", group.count - 1, " more") : "", ": ",
                    group.reason);
  });
}

Finding FlaggedNodes::ToFinding(std::string reason, std::string action) const {
  return {.nodes = nodes_,
          .seconds = seconds_,
          .reason = std::move(reason),
          .action = std::move(action)};
}

Reoptimization::Reoptimization(const Evidence& evidence)
    : evidence_(evidence), settings_(evidence.settings) {
  settings_.optimize = true;
  settings_.disabled_passes.clear();
  // If optimizing fails, the graph and the report stay empty.
  if (auto result = evidence.reoptimize(settings_); result.ok()) result_ = *std::move(result);
}

int Reoptimization::Count(absl::FunctionRef<bool(const Node&)> test) const {
  return CountNodes(result_.graph, test);
}

std::optional<std::string> Reoptimization::WhyDeclined(
    const Step& step, absl::Span<const absl::string_view> passes) const {
  for (const PassReport& pass : result_.report.passes) {
    if (std::ranges::count(passes, absl::string_view(pass.name)) == 0) continue;
    for (const auto& [node, reason] : pass.declined) {
      if (node == step.name || std::ranges::count(step.sources, node) > 0) return reason;
    }
  }
  return std::nullopt;
}

std::string Reoptimization::WhyMissed() const {
  const Settings& used = evidence_.settings;
  if (!used.optimize) return "the optimizer is off";
  if (used.disabled_passes.empty()) return "the file was converted without some passes";
  return absl::StrCat("the optimizer runs without ", absl::StrJoin(used.disabled_passes, ", "));
}

std::string Reoptimization::Cure() const {
  const Settings& used = evidence_.settings;
  if (!used.optimize) return "Drop --no-optimize.";
  return used.disabled_passes.empty() ? "Convert the model again." : "Drop --disable-pass.";
}

}  // namespace strop
