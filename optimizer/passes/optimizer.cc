#include "optimizer/passes/optimizer.h"

#include <algorithm>

#include "absl/strings/str_join.h"

#include "optimizer/passes/passes.h"
#include "schema/graph/copier.h"

namespace strop {
namespace {

// A phase settles in a few rounds. Were two rules ever to undo each other, the graph is still right
// after any number of them.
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
  absl::Status OptimizeGraph(Graph& graph, bool observed) {
    for (const Phase& phase : AllPhases()) RunPhase(phase, graph, observed);
    for (Node& node : graph.nodes()) STROP_RETURN_IF_ERROR(OptimizeSubgraphs(node));
    // The copy lets go of the constants that rewrites left unused.
    STROP_ASSIGN_OR_RETURN(graph, CopyGraph(graph));
    return absl::OkStatus();
  }

  absl::Status OptimizeSubgraphs(Node& node) {
    for (const auto& [name, value] : node.attrs) {
      const auto* subgraph = std::get_if<std::shared_ptr<const Graph>>(&value);
      if (subgraph == nullptr) continue;
      STROP_ASSIGN_OR_RETURN(Graph copy, CopyGraph(**subgraph));
      STROP_RETURN_IF_ERROR(OptimizeGraph(copy, /*observed=*/false));
      node.attrs.Set(name, std::make_shared<const Graph>(std::move(copy)));
    }
    return absl::OkStatus();
  }

  void RunPhase(const Phase& phase, Graph& graph, bool observed) {
    // Only what is still declined in a pass's last sweep is worth reporting.
    std::vector<std::vector<DeclinedRewrite>> declined(phase.size());
    size_t idle_passes = 0;
    for (size_t turn = 0; turn < kMostRounds * phase.size() && idle_passes < phase.size(); ++turn) {
      const Pass& pass = phase[turn % phase.size()];
      const int rewrites = options_.disabled_passes.contains(std::string(pass.name))
                               ? 0
                               : Sweep(pass, graph, declined[turn % phase.size()]);
      ReportFor(pass).rewrites += rewrites;
      idle_passes = rewrites == 0 ? idle_passes + 1 : 0;
      if (rewrites > 0 && observed && options_.observer) options_.observer(pass.name, graph);
    }
    for (size_t i = 0; i < phase.size(); ++i) {
      std::ranges::move(declined[i], std::back_inserter(ReportFor(phase[i]).declined));
    }
  }

  static int Sweep(const Pass& pass, Graph& graph, std::vector<DeclinedRewrite>& declined) {
    if (pass.whole_graph != nullptr) return pass.whole_graph(graph);
    declined.clear();
    int rewrites = 0;
    // A patch adds and removes nodes only up to the one that it is for.
    for (auto next = graph.nodes().begin(); next != graph.nodes().end();) {
      Node& node = *next++;
      std::string reason;
      const bool applied = std::ranges::any_of(pass.rules, [&](Rule rule) {
        Patch patch(graph, node);
        rule(node, patch);
        if (patch.Commit()) return true;
        if (reason.empty()) reason = patch.declined();
        return false;
      });
      rewrites += applied ? 1 : 0;
      if (!applied && !reason.empty()) declined.push_back({node.name, std::move(reason)});
    }
    return rewrites;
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
};

}  // namespace

std::vector<std::string> PassNames() {
  std::vector<std::string> names;
  for (const Phase& phase : AllPhases()) {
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
