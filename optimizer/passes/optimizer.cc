#include "optimizer/passes/optimizer.h"

#include <algorithm>
#include <map>
#include <set>
#include <utility>

#include "absl/strings/str_join.h"

#include "optimizer/passes/graph_changes.h"
#include "optimizer/passes/passes.h"
#include "schema/graph/copier.h"
#include "schema/graph/reinference.h"
#include "schema/ops/control_flow.h"

namespace strop {
namespace {

// A phase reaches its fixed point in a few rounds. The limit guards against two rules that undo
// each other; the graph is correct after any round.
constexpr int kMostRounds = 20;

absl::Status CheckPassNames(const std::set<std::string>& wanted) {
  if (wanted.empty()) return absl::OkStatus();
  const std::vector<std::string> names = PassNames();
  for (const std::string& name : wanted) {
    if (std::ranges::count(names, name) > 0) continue;
    return Invalid("there is no pass ", Quoted(name), "; the passes are ",
                   absl::StrJoin(names, ", "));
  }
  return absl::OkStatus();
}

// One graph, while the passes work on it.
struct GraphInProgress {
  struct LastSweep {
    // The graph's version when it began. The pass has nothing to do until there is another.
    int version = -1;
    // Only what is still declined in the end is worth reporting.
    std::vector<DeclinedRewrite> declined;
    // By the id of their first output.
    std::set<int> declined_nodes;
  };

  Graph& graph;
  bool is_observed;
  Reinference reinference{graph};
  GraphChanges changes;
  // By pass.
  std::map<absl::string_view, LastSweep> sweeps;
};

class Driver {
 public:
  explicit Driver(const OptimizerOptions& options) : options_(options) {}

  absl::Status OptimizeTop(Graph& graph) {
    STROP_RETURN_IF_ERROR(CheckPassNames(options_.disabled_passes));
    report_.nodes_before += static_cast<int>(graph.nodes().size());
    if (options_.observer) options_.observer("input", graph);
    STROP_RETURN_IF_ERROR(OptimizeGraph(graph, /*observed=*/true));
    report_.nodes_after += static_cast<int>(graph.nodes().size());
    return absl::OkStatus();
  }

  OptimizerReport Finish() && {
    for (Tally& tally : tallies_) {
      if (tally.rewrites == 0 && tally.declined.empty()) continue;
      report_.passes.push_back({std::string(tally.name), std::string(tally.summary), tally.rewrites,
                                std::move(tally.declined)});
    }
    return std::move(report_);
  }

 private:
  // A PassReport in the making.
  struct Tally {
    absl::string_view name;
    absl::string_view summary;
    int rewrites = 0;
    std::vector<DeclinedRewrite> declined;
  };

  absl::Status OptimizeGraph(Graph& graph, bool observed) {
    GraphInProgress work{graph, observed};
    if (options_.extra_pass != nullptr)
      STROP_RETURN_IF_ERROR(RunPhase({*options_.extra_pass}, work));
    for (const PassList& phase : AllPhases()) STROP_RETURN_IF_ERROR(RunPhase(phase, work));
    for (Tally& tally : tallies_) {
      std::ranges::move(work.sweeps[tally.name].declined, std::back_inserter(tally.declined));
    }
    for (Node& node : graph.nodes()) {
      if (HasSubgraphs(node)) STROP_RETURN_IF_ERROR(OptimizeSubgraphs(node));
    }
    // Copying drops unused constants, and repeats shape inference with the optimized subgraphs.
    STROP_ASSIGN_OR_RETURN(graph, CopyGraph(graph));
    return absl::OkStatus();
  }

  absl::Status OptimizeSubgraphs(Node& node) {
    Subgraphs subgraphs = SubgraphsOf(node);
    for (auto& subgraph : subgraphs) {
      STROP_ASSIGN_OR_RETURN(Graph copy, CopyGraph(*subgraph));
      // A subgraph that turns out to be invalid is an error only in a run that enters it.
      if (!OptimizeGraph(copy, /*observed=*/false).ok()) continue;
      subgraph = std::make_shared<const Graph>(std::move(copy));
    }
    node.params = WithSubgraphs(node.params, std::move(subgraphs));
    return absl::OkStatus();
  }

  absl::Status RunPhase(const PassList& phase, GraphInProgress& work) {
    for (int round = 0; round < kMostRounds; ++round) {
      const int first_version = work.changes.version();
      for (const Pass& pass : phase) {
        if (!IsDisabled(pass)) RunUnlessIdle(pass, work);
      }
      if (work.changes.version() == first_version) break;
      STROP_ASSIGN_OR_RETURN(const Reinference::Outcome outcome, work.reinference.Run());
      report_.nodes_inferred_again += outcome.nodes_inferred;
      if (outcome.changed_types) work.changes.NoteAnyChange();
    }
    return absl::OkStatus();
  }

  bool IsDisabled(const Pass& pass) const {
    return std::ranges::count(options_.disabled_passes, pass.name) > 0;
  }

  void RunUnlessIdle(const Pass& pass, GraphInProgress& work) {
    GraphInProgress::LastSweep& last = work.sweeps[pass.name];
    if (last.version == work.changes.version()) return;
    const int rewrites = RunRules(pass, work, last) + RunOnWholeGraph(pass, work);
    TallyOf(pass).rewrites += rewrites;
    if (rewrites > 0 && work.is_observed && options_.observer)
      options_.observer(pass.name, work.graph);
  }

  int RunRules(const Pass& pass, GraphInProgress& work, GraphInProgress::LastSweep& sweep) {
    const GraphInProgress::LastSweep before = std::exchange(sweep, {work.changes.version()});
    if (pass.rules.empty()) return 0;
    // What stood in the way of a declined rewrite may lie anywhere, so it is always tried again.
    const auto is_worth_visiting = [&](const Node& node) {
      return !pass.is_local || work.changes.IsNearChange(node, before.version) ||
             before.declined_nodes.contains(node.output()->id);
    };
    int rewrites = 0;
    // `next` stays valid: a patch adds and removes no node after the one that it rewrites.
    for (auto next = work.graph.nodes().begin();
         next != work.graph.nodes().end() && MayRewrite();) {
      Node& node = *next++;
      if (!is_worth_visiting(node)) continue;
      ++report_.nodes_visited;
      std::string reason;
      if (ApplyFirstRule(pass, node, work, reason)) {
        ++rewrites;
      } else if (!reason.empty()) {
        sweep.declined.push_back({node.name, std::move(reason)});
        sweep.declined_nodes.insert(node.output()->id);
      }
    }
    return rewrites;
  }

  // `reason` gets that of the first rule which declines.
  bool ApplyFirstRule(const Pass& pass, Node& node, GraphInProgress& work, std::string& reason) {
    for (auto rule = pass.rules.begin(); rule != pass.rules.end();) {
      // Nearly always no rule matches, and one patch does for them all.
      Patch patch(work.graph, node);
      while (rule != pass.rules.end() && patch.is_untouched()) (*rule++)(node, patch);
      if (patch.is_untouched()) break;
      if (Commit(pass, node, patch, work)) return true;
      if (reason.empty()) reason = patch.declined();
    }
    return false;
  }

  int RunOnWholeGraph(const Pass& pass, GraphInProgress& work) {
    const int rewrites =
        pass.whole_graph != nullptr && MayRewrite() ? pass.whole_graph(work.graph) : 0;
    if (rewrites == 0) return 0;
    work.reinference.NoteAnyChange();
    work.changes.NoteAnyChange();
    Record({pass.name});
    return rewrites;
  }

  bool Commit(const Pass& pass, const Node& node, Patch& patch, GraphInProgress& work) {
    // Fill in the record first: committing removes the node, though not its values.
    Rewrite rewrite{pass.name};
    if (options_.rewrite_observer) rewrite.node = node.name;
    for (size_t i = 0; i < std::min(patch.replacements().size(), node.outputs.size()); ++i) {
      rewrite.replacements.emplace_back(node.outputs[i], patch.replacements()[i]);
    }
    work.changes.PrepareRewrite(node, patch.added());
    if (!patch.Commit()) return false;
    work.changes.NoteRewrite();
    for (const auto& [old_value, new_value] : rewrite.replacements) {
      work.reinference.NoteReplacement(*old_value, *new_value);
    }
    Record(rewrite);
    return true;
  }

  bool MayRewrite() const { return !options_.most_rewrites || rewrites_ < *options_.most_rewrites; }

  void Record(const Rewrite& rewrite) {
    ++rewrites_;
    if (options_.rewrite_observer) options_.rewrite_observer(rewrite);
  }

  Tally& TallyOf(const Pass& pass) {
    const auto found = std::ranges::find(tallies_, pass.name, &Tally::name);
    return found != tallies_.end() ? *found : tallies_.emplace_back(Tally{pass.name, pass.summary});
  }

  const OptimizerOptions& options_;
  OptimizerReport report_;
  // In the order in which the passes first ran.
  std::vector<Tally> tallies_;
  int rewrites_ = 0;
};

}  // namespace

std::vector<std::string> PassNames() {
  std::vector<std::string> names;
  for (const PassList& phase : AllPhases()) {
    for (const Pass& pass : phase) {
      if (std::ranges::count(names, std::string(pass.name)) == 0) names.emplace_back(pass.name);
    }
  }
  return names;
}

absl::StatusOr<OptimizerReport> Optimize(Graph& graph, const OptimizerOptions& options) {
  Driver driver(options);
  STROP_RETURN_IF_ERROR(driver.OptimizeTop(graph));
  return std::move(driver).Finish();
}

absl::StatusOr<OptimizerReport> Optimize(ModelDefinition& model, const OptimizerOptions& options) {
  Driver driver(options);
  for (Signature& signature : model.signatures) {
    STROP_RETURN_IF_ERROR(driver.OptimizeTop(signature.graph));
  }
  model.optimized = true;
  return std::move(driver).Finish();
}

}  // namespace strop
