#include "optimizer/passes/optimizer.h"

#include <algorithm>
#include <map>
#include <set>

#include "absl/strings/str_join.h"

#include "optimizer/passes/passes.h"
#include "schema/graph/copier.h"
#include "schema/ops/control_flow.h"

namespace strop {
namespace {

// A phase reaches its fixed point in a few rounds. The limit guards against two rules that undo
// each other; the graph is correct after any round.
constexpr int kMostRounds = 20;

class Driver {
 public:
  explicit Driver(const OptimizerOptions& options) : options_(options) {}

  absl::Status OptimizeTop(Graph& graph) {
    const std::vector<std::string> names = PassNames();
    for (const std::string& name : options_.disabled_passes) {
      if (std::ranges::count(names, name) > 0) continue;
      return Invalid("there is no pass ", Quoted(name), "; the passes are ",
                     absl::StrJoin(names, ", "));
    }
    report_.nodes_before += static_cast<int>(graph.nodes().size());
    if (options_.observer) options_.observer("input", graph);
    STROP_RETURN_IF_ERROR(OptimizeGraph(graph, /*observed=*/true));
    report_.nodes_after += static_cast<int>(graph.nodes().size());
    return absl::OkStatus();
  }

  OptimizerReport Finish() && {
    std::erase_if(report_.passes, [](const PassReport& pass) {
      return pass.rewrites == 0 && pass.declined.empty();
    });
    return std::move(report_);
  }

 private:
  // By pass. Only what is still declined in a pass's last sweep is worth reporting.
  using Declined = std::map<std::string, std::vector<DeclinedRewrite>>;
  // The passes that found nothing to do in the current graph, and are skipped until it changes.
  using IdlePasses = std::set<absl::string_view>;

  absl::Status OptimizeGraph(Graph& graph, bool observed) {
    Declined declined;
    IdlePasses idle;
    if (options_.extra_pass != nullptr) {
      STROP_RETURN_IF_ERROR(RunPhase({*options_.extra_pass}, graph, observed, declined, idle));
    }
    for (const PassList& phase : AllPhases()) {
      STROP_RETURN_IF_ERROR(RunPhase(phase, graph, observed, declined, idle));
    }
    for (PassReport& pass : report_.passes) {
      std::ranges::move(declined[pass.name], std::back_inserter(pass.declined));
    }
    for (Node& node : graph.nodes()) STROP_RETURN_IF_ERROR(OptimizeSubgraphs(node));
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

  absl::Status RunPhase(const PassList& phase, Graph& graph, bool observed, Declined& declined,
                        IdlePasses& idle) {
    for (int round = 0; round < kMostRounds; ++round) {
      bool changed = false;
      for (const Pass& pass : phase) {
        const std::string name(pass.name);
        if (options_.disabled_passes.contains(name) || idle.contains(pass.name)) continue;
        const int rewrites = Sweep(pass, graph, declined[name]);
        ReportFor(pass).rewrites += rewrites;
        changed |= rewrites > 0;
        idle.insert(pass.name);
        if (rewrites > 0) idle.clear();
        if (rewrites > 0 && observed && options_.observer) options_.observer(pass.name, graph);
      }
      if (!changed) break;
      // Copying repeats shape inference, so that the readers of a rewritten value get its new
      // shape.
      STROP_ASSIGN_OR_RETURN(graph, CopyGraph(graph));
      idle.clear();
    }
    return absl::OkStatus();
  }

  int Sweep(const Pass& pass, Graph& graph, std::vector<DeclinedRewrite>& declined) {
    declined.clear();
    int rewrites = 0;
    // `next` stays valid: a patch adds and removes no node after the one that it rewrites.
    for (auto next = graph.nodes().begin(); next != graph.nodes().end() && MayRewrite();) {
      Node& node = *next++;
      std::string reason;
      const bool applied = std::ranges::any_of(pass.rules, [&](Rule rule) {
        Patch patch(graph, node);
        rule(node, patch);
        if (Commit(pass, node, patch)) return true;
        if (reason.empty()) reason = patch.declined();
        return false;
      });
      rewrites += applied ? 1 : 0;
      if (!applied && !reason.empty()) declined.push_back({node.name, std::move(reason)});
    }
    const int changes = pass.whole_graph != nullptr && MayRewrite() ? pass.whole_graph(graph) : 0;
    if (changes > 0) Record({pass.name});
    return rewrites + changes;
  }

  bool Commit(const Pass& pass, const Node& node, Patch& patch) {
    // Fill in the record first: committing removes the node, though not its values.
    Rewrite rewrite{pass.name};
    if (!patch.replacements().empty()) rewrite.node = node.name;
    for (size_t i = 0; i < std::min(patch.replacements().size(), node.outputs.size()); ++i) {
      rewrite.replacements.emplace_back(node.outputs[i], patch.replacements()[i]);
    }
    if (!patch.Commit()) return false;
    Record(rewrite);
    return true;
  }

  bool MayRewrite() const { return !options_.most_rewrites || rewrites_ < *options_.most_rewrites; }

  void Record(const Rewrite& rewrite) {
    ++rewrites_;
    if (options_.rewrite_observer) options_.rewrite_observer(rewrite);
  }

  PassReport& ReportFor(const Pass& pass) {
    for (PassReport& report : report_.passes) {
      if (report.name == pass.name) return report;
    }
    return report_.passes.emplace_back(
        PassReport{std::string(pass.name), std::string(pass.summary)});
  }

  const OptimizerOptions& options_;
  OptimizerReport report_;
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
