#include "apps/cli/rewrites.h"

#include "runtime/tools/tools.h"
#include "schema/support/text.h"

namespace strop::cli {

std::string RewritesToText(const Json& optimizer, const Model& model) {
  if (optimizer.is_null()) {
    return tools::IsOptimized(*model.get()) ? "optimizer: nothing was left to do\n"
                                            : "optimizer: off\n";
  }
  TextTable rows;
  for (const Json& pass : optimizer["passes"].Items()) {
    if (const int64_t rewrites = pass["rewrites"].AsInteger(); rewrites > 0) {
      rows.push_back(
          {pass["name"].AsText(), absl::StrCat(pass["summary"].AsText(), ": ", rewrites)});
    }
  }
  return absl::StrCat("optimizer: ", Counted(optimizer["nodes_before"].AsInteger(), "node"),
                      " became ", optimizer["nodes_after"].AsInteger(), "\n", FormatTable(rows));
}

std::string DeclinedRewritesToText(const Json& optimizer) {
  if (optimizer.is_null()) return "";
  TextTable rows;
  for (const Json& pass : optimizer["passes"].Items()) {
    for (const Json& declined : pass["declined"].Items()) {
      rows.push_back({pass["name"].AsText(), absl::StrCat(Quoted(declined["node"].AsText()), ": ",
                                                          Printable(declined["reason"].AsText()))});
    }
  }
  return rows.empty() ? "" : "declined:\n" + FormatTable(rows);
}

}  // namespace strop::cli
