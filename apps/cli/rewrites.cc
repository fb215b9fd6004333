#include "apps/cli/rewrites.h"

#include "apps/common/open_model.h"

namespace strop::cli {
namespace {

bool OptimizerRan(const Model& model) { return ReportOf(model).nodes_before > 0; }

}  // namespace

std::string RewritesToText(const Model& model) {
  if (!OptimizerRan(model)) {
    return model.get()->compiled->definition().optimized ? "optimizer: nothing was left to do\n"
                                                         : "optimizer: off\n";
  }
  const OptimizerReport& report = ReportOf(model);
  Table rows;
  for (const PassReport& pass : report.passes) {
    if (pass.rewrites > 0) {
      rows.push_back({pass.name, absl::StrCat(pass.summary, ": ", pass.rewrites)});
    }
  }
  return absl::StrCat("optimizer: ", Counted(report.nodes_before, "node"), " became ",
                      report.nodes_after, "\n", FormatTable(rows));
}

std::string DeclinedRewritesToText(const Model& model) {
  Table rows;
  for (const PassReport& pass : ReportOf(model).passes) {
    for (const auto& [node, reason] : pass.declined) {
      rows.push_back({pass.name, absl::StrCat(Quoted(node), ": ", Printable(reason))});
    }
  }
  return rows.empty() ? "" : "declined:\n" + FormatTable(rows);
}

Json RewritesToJson(const Model& model) {
  if (!OptimizerRan(model)) return {};
  const OptimizerReport& report = ReportOf(model);
  Json passes = Json::Array();
  for (const PassReport& pass : report.passes) {
    Json declined = Json::Array();
    for (const auto& [node, reason] : pass.declined) {
      declined.Append(Json::Object({{"node", node}, {"reason", reason}}));
    }
    passes.Append(Json::Object({{"name", pass.name},
                                {"rewrites", pass.rewrites},
                                {"summary", pass.summary},
                                {"declined", declined}}));
  }
  return Json::Object({{"nodes_before", report.nodes_before},
                       {"nodes_after", report.nodes_after},
                       {"passes", passes}});
}

}  // namespace strop::cli
