#include "runtime/report/page.h"

#include <array>

#include "absl/strings/str_replace.h"

#include "runtime/diagnosis/profile_json.h"
#include "runtime/report/dot.h"

namespace strop {
namespace {

constexpr absl::string_view kPage =
#include "runtime/report/page.inc"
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

absl::StatusOr<Json> GraphsToJson(const ProfiledModel& source, const Diagnosis& diagnosis,
                                  std::string& problem) {
  Settings as_in_file = source.settings;
  as_in_file.optimize = false;
  STROP_ASSIGN_OR_RETURN(const LoadedModel loaded,
                         LoadBytes(source.record.bytes, source.LoadOptionsFor(as_in_file)));
  const Graph& graph = loaded.definition.signatures[source.signature].graph;
  return Json::Object({{"before", DrawingToJson(DrawSource(graph, diagnosis), problem)},
                       {"after", DrawingToJson(DrawPlan(diagnosis), problem)}});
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

absl::StatusOr<ReportPage> MakeReportPage(const std::string& title, const ProfiledModel& source,
                                          const Diagnosis& diagnosis) {
  ReportPage page;
  STROP_ASSIGN_OR_RETURN(const Json graphs, GraphsToJson(source, diagnosis, page.graph_problem));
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
                                  {"graphs", graphs}});
  // Only a '<' could end the element that holds the data. The scripts put it into text nodes.
  page.html = absl::StrReplaceAll(
      kPage, {{"REPORT_DATA", absl::StrReplaceAll(data.ToCompactText(), {{"<", "\\u003c"}})}});
  return page;
}

}  // namespace strop
