#include "runtime/report/model_comparison.h"

#include "absl/strings/str_format.h"

#include "runtime/diagnosis/graph_run.h"
#include "schema/support/text.h"

namespace strop {
namespace {

constexpr size_t kMostListedLayers = 20;

std::string FormatError(double error) { return absl::StrFormat("%.2f%%", 100 * error); }

std::string LayersToText(const ModelComparison& comparison) {
  const absl::Span<const ComparedLayer> layers = comparison.layers;
  if (layers.empty()) {
    return absl::StrCat("layers: no float node of ", Printable(comparison.baseline_path),
                        " has a counterpart in ", Printable(comparison.other_path), "\n");
  }
  TextTable rows = {{"moves outputs", "own error", "error", "op", "type", "shape", "node"}};
  for (const ComparedLayer& layer : layers.subspan(0, kMostListedLayers)) {
    rows.push_back({FormatError(layer.output_error), FormatError(layer.own_error),
                    FormatError(layer.error), layer.step.op,
                    std::string(NameOf(layer.other_step.type)), ToString(layer.step.dims),
                    Printable(layer.step.name)});
  }
  std::string text = absl::StrCat("layers of ", Printable(comparison.baseline_path),
                                  ", by the harm that their own error in ",
                                  Printable(comparison.other_path), " does:\n", FormatTable(rows));
  if (layers.size() > kMostListedLayers) {
    absl::StrAppend(&text, "  and ", layers.size() - kMostListedLayers,
                    " more, which --json lists\n");
  }
  if (comparison.unmatched_count > 0) {
    absl::StrAppend(&text, "no counterpart was found for ",
                    Counted(comparison.unmatched_count, "node"),
                    ", whose error counts for the next layer\n");
  }
  return text;
}

std::string OutputToText(const OutputDrift& output) {
  if (!output.is_compared) {
    return absl::StrCat("output ", Quoted(output.name), " has no counterpart of its shape\n");
  }
  const std::string whole = FormatError(output.relative_error);
  const std::string worst = FormatError(output.worst_part_error);
  return absl::StrFormat("output %s moved by %s, and no element by more than %.3g%s\n",
                         Quoted(output.name), whole, output.largest_change,
                         worst != whole ? "; its worst part moved by " + worst : "");
}

}  // namespace

std::string ModelComparisonToText(const ModelComparison& comparison) {
  std::string text = LayersToText(comparison);
  for (const OutputDrift& output : comparison.outputs) text += OutputToText(output);
  return comparison.agrees ? text : text + "an output is past the tolerance\n";
}

Json ModelComparisonToJson(const ModelComparison& comparison) {
  Json layers = Json::Array();
  for (const ComparedLayer& layer : comparison.layers) {
    layers.Append(Json::Object({{"node", layer.step.name},
                                {"op", layer.step.op},
                                {"shape", Json::ArrayOf(layer.step.dims)},
                                {"sources", Json::ArrayOf(layer.step.sources)},
                                {"other_node", layer.other_step.name},
                                {"other_type", std::string(NameOf(layer.other_step.type))},
                                {"output_error", layer.output_error},
                                {"own_error", layer.own_error},
                                {"error", layer.error}}));
  }
  return Json::Object({{"baseline", comparison.baseline_path},
                       {"other", comparison.other_path},
                       {"layers", layers},
                       {"unmatched_nodes", comparison.unmatched_count},
                       {"outputs", DriftsToJson(comparison.outputs)},
                       {"agree", comparison.agrees}});
}

}  // namespace strop
