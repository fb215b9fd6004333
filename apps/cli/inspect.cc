#include "absl/cleanup/cleanup.h"
#include "absl/strings/str_join.h"

#include "apps/cli/diagnosis_files.h"
#include "apps/cli/rewrites.h"
#include "apps/common/commands.h"
#include "apps/common/inputs/inputs.h"
#include "apps/common/open_model.h"

namespace strop::cli {
namespace {

std::vector<std::string> PortRow(const PortInfo& port) {
  const tools::PortFacts declared = tools::FactsOf(*port.get());
  std::vector<std::string> facts = {Printable(ToString(declared.type))};
  if (const auto& quantization = declared.type.quantization) {
    facts.push_back(absl::StrCat("scale ", absl::StrJoin(quantization->scales, ","),
                                 " and zero point ",
                                 absl::StrJoin(quantization->zero_points, ",")));
  }
  if (const PortInfo::Normalization rule = port.normalization(); !rule.mean.empty()) {
    facts.push_back(absl::StrCat("mean ", absl::StrJoin(rule.mean, ","), " and deviation ",
                                 absl::StrJoin(rule.deviation, ",")));
  }
  if (const int64_t labels = std::ssize(port.labels()); labels > 0)
    facts.push_back(Counted(labels, "label"));
  return {Printable(declared.name), absl::StrJoin(facts, "; ")};
}

std::string PortsToText(const SignatureInfo& signature) {
  TextTable inputs;
  for (size_t i = 0; i < signature.input_count(); ++i)
    inputs.push_back(PortRow(signature.input(i)));
  TextTable outputs;
  for (size_t i = 0; i < signature.output_count(); ++i)
    outputs.push_back(PortRow(signature.output(i)));
  return absl::StrCat("inputs:\n", FormatTable(inputs), "outputs:\n", FormatTable(outputs));
}

std::string NodesToText(const std::vector<Json>& nodes) {
  TextTable rows = {{"op", "kernel", "layout", "output", "name"}};
  for (const Json& node : nodes) {
    std::string kernel = node["kernel"].AsText();
    if (node.Has("detail")) absl::StrAppend(&kernel, " (", node["detail"].AsText(), ")");
    if (node.Has("tile_group"))
      absl::StrAppend(&kernel, " in group ", node["tile_group"].AsInteger());
    const std::string from = node.Has("input_layout") ? node["input_layout"].AsText() + " -> " : "";
    Dims dims;
    for (const Json& size : node["shape"].Items()) dims.push_back(size.AsInteger());
    rows.push_back({node["op"].AsText(), kernel, from + node["layout"].AsText(),
                    absl::StrCat(node["type"].AsText(), " ", ToString(dims)),
                    Printable(node["name"].AsText())});
  }
  return FormatTable(rows);
}

std::string StoredPlansToText(const Json& report) {
  const Json stored = report["stored_plans"];
  TextTable rows;
  std::string replays;
  for (const Json& plan : stored["plans"].Items()) {
    const std::string cpu = Printable(plan["cpu"].AsText());
    if (plan["replay"].AsBool()) absl::StrAppend(&replays, "replay for ", cpu, ": stored\n");
    if (const Json why = plan["why_no_replay"]; !why.is_null()) {
      absl::StrAppend(&replays, "replay for ", cpu, ": none; ", Printable(why.AsText()), "\n");
    }
    const Json threads = plan["threads"];
    rows.push_back(
        {cpu,
         threads.is_null() ? "cost model" : "tuned on " + Counted(threads.AsInteger(), "thread"),
         plan["applies"].AsBool() ? "applies" : "does not apply: " + plan["reason"].AsText(),
         Printable(plan["stage"].AsText())});
  }
  if (rows.empty()) {
    const Json reason = stored["ignored"];
    return absl::StrCat("stored plans: none", reason.is_null() ? "" : "; " + reason.AsText(), "\n");
  }
  return absl::StrCat("stored plans, on this ", stored["cpu"].AsText(),
                      " CPU, where loading packed ",
                      Counted(report["packed_while_loading"].AsInteger(), "weight tensor"), ":\n",
                      FormatTable(rows), replays);
}

std::string InspectionToText(const Json& report, const Model& model, const SignatureInfo& shown) {
  std::string text;
  TextTable metadata;
  for (const auto& [key, value] : model.metadata()) {
    metadata.push_back({Printable(key), Printable(value)});
  }
  if (!metadata.empty()) absl::StrAppend(&text, "metadata:\n", FormatTable(metadata));
  if (model.signature_count() > 1) {
    text += "signatures:\n";
    for (size_t i = 0; i < model.signature_count(); ++i) {
      const std::string name = model.signature(i).name();
      absl::StrAppend(&text, "  ", Printable(name), name == shown.name() ? " (shown)\n" : "\n");
    }
  }
  absl::StrAppend(&text, PortsToText(shown), RewritesToText(report["optimizer"], model),
                  DeclinedRewritesToText(report["optimizer"]), StoredPlansToText(report));
  const std::vector<Json> nodes = report["nodes"].Items();
  return absl::StrCat(text, "plan: ", Counted(std::ssize(nodes), "node"), " on ",
                      Counted(report["threads"].AsInteger(), "thread"), ", in an arena of ",
                      FormatBytes(report["arena_bytes"].AsInteger()), "\n", NodesToText(nodes));
}

// Inspecting warns about nodes that depend on the inputs' values. Here that is a note, to be
// printed with the results.
Json InspectWithNotes(Session& session) {
  SetLogCallback([](void* /*context*/, const char* message) { Note(message); });
  const absl::Cleanup restore = [] { strop_set_log_callback(nullptr, nullptr); };
  return Json::Parse(session.Inspect());
}

}  // namespace

void InspectCommand(const Arguments& arguments) {
  const tools::DiagnosisFiles files = DiagnosisFilesOf(arguments);
  ModelArguments verified = arguments.model;
  verified.verify_weights = true;
  const Model model = OpenModel(verified);
  Session session = OpenSession(model, arguments.model);
  Inputs inputs(session, arguments, Inputs::Missing::kMakeUp);
  inputs.FeedTo(session);
  Json report = InspectWithNotes(session);
  std::string text = InspectionToText(report, model, session.signature());
  if (arguments.diagnosis.advise || !files.dot.empty()) {
    const tools::Report advice = OrThrow(tools::Advise(*session.get(), files));
    if (arguments.diagnosis.advise) {
      report.Set("advice", advice.json);
      text += advice.text;
    }
  }
  PrintResults(arguments.model.json ? report.ToText() : text);
}

}  // namespace strop::cli
