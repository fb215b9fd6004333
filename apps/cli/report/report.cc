#include "apps/cli/report/report.h"

#include <array>

#include "absl/strings/str_replace.h"

#include "apps/cli/report/dot.h"
#include "apps/common/console.h"
#include "runtime/diagnosis/profile_json.h"

namespace strop::cli {
namespace {

constexpr absl::string_view kPage =
#include "apps/cli/report/page.inc"
    ;

// In the order of Box::Kind.
constexpr std::array kBoxKinds = {"node", "conversion", "port"};

// `problem` is set if the graph cannot be laid out.
Json DrawingToJson(const Drawing& drawing, std::string& problem) {
  Json boxes = Json::Array();
  for (const Box& box : drawing) {
    boxes.Append(Json::Object({{"kind", kBoxKinds[static_cast<size_t>(box.kind)]},
                               {"title", box.title},
                               {"name", box.name},
                               {"sources", Json::ArrayOf(box.sources)},
                               {"nodes", Json::ArrayOf(box.nodes)},
                               {"ms", box.seconds * std::milli::den}}));
  }
  const absl::StatusOr<std::string> svg = LayOut(drawing);
  if (svg.ok()) return Json::Object({{"boxes", boxes}, {"svg", *svg}});
  problem = absl::IsNotFound(svg.status()) ? "drawing it needs Graphviz (apt install graphviz)"
                                           : absl::StrCat("Graphviz's ", svg.status().message());
  return Json::Object({{"problem", problem}});
}

Json GraphsToJson(const ProfiledModel& source, const Diagnosis& diagnosis) {
  Settings as_in_file = source.settings;
  as_in_file.optimize = false;
  const LoadedModel loaded =
      OrThrow(LoadBytes(source.record.bytes, source.LoadOptionsFor(as_in_file)));
  const Graph& graph = loaded.definition.signatures[source.signature].graph;
  std::string problem;
  Json graphs = Json::Object({{"before", DrawingToJson(DrawSource(graph, diagnosis), problem)},
                              {"after", DrawingToJson(DrawPlan(diagnosis), problem)}});
  if (!problem.empty()) Note("the report leaves out a graph: " + problem);
  return graphs;
}

// Unlike the public JSON it gives nodes by number, since names may repeat.
Json FindingsToJson(const Diagnosis& diagnosis) {
  Json list = Json::Array();
  for (const Finding& finding : diagnosis.advice) {
    list.Append(Json::Object({{"rule", finding.rule},
                              {"nodes", Json::ArrayOf(finding.nodes)},
                              {"ms", finding.seconds * std::milli::den},
                              {"reason", finding.reason},
                              {"action", finding.action}}));
  }
  return list;
}

Json BlocksToJson(const ArenaUse& arena) {
  Json list = Json::Array();
  for (const ArenaBlock& block : arena.blocks) {
    list.Append(Json::Object({{"node", block.node},
                              {"last", block.last_node},
                              {"offset", block.offset},
                              {"size", block.size},
                              {"scratch", block.is_scratch}}));
  }
  return list;
}

}  // namespace

std::string ReportPage(const std::string& title, const ProfiledModel& source,
                       const Diagnosis& diagnosis) {
  Json load = Json::Array();
  for (const LoadPhase& phase : diagnosis.load) {
    load.Append(
        Json::Object({{"what", phase.description}, {"ms", phase.seconds * std::milli::den}}));
  }
  const Json data = Json::Object({{"title", title},
                                  {"profile", ProfileToJson(diagnosis)},
                                  {"findings", FindingsToJson(diagnosis)},
                                  {"load", load},
                                  {"blocks", BlocksToJson(diagnosis.arena)},
                                  {"graphs", GraphsToJson(source, diagnosis)}});
  // Only a '<' could end the element that holds the data. The scripts put it into text nodes.
  return absl::StrReplaceAll(
      kPage, {{"REPORT_DATA", absl::StrReplaceAll(data.ToCompactText(), {{"<", "\\u003c"}})}});
}

}  // namespace strop::cli
