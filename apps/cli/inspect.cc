#include "absl/strings/str_join.h"

#include "apps/cli/diagnosis.h"
#include "apps/cli/rewrites.h"
#include "apps/common/commands.h"
#include "apps/common/inputs/inputs.h"
#include "apps/common/open_model.h"
#include "kernels/core/cpu_class.h"
#include "runtime/api/full/profile.h"
#include "runtime/diagnosis/profile_json.h"

namespace strop::cli {
namespace {

std::string PortsToText(absl::Span<const Port> ports) {
  Table rows;
  for (const Port& port : ports) {
    std::vector<std::string> facts = {Printable(ToString(port.type))};
    if (const auto& quantization = port.type.quantization) {
      facts.push_back(absl::StrCat("scale ", absl::StrJoin(quantization->scales, ","),
                                   " and zero point ",
                                   absl::StrJoin(quantization->zero_points, ",")));
    }
    const PortMetadata& metadata = port.metadata;
    if (const api::PixelRule rule = api::PairUp(metadata.mean, metadata.deviation);
        !rule.mean.empty()) {
      facts.push_back(absl::StrCat("mean ", absl::StrJoin(rule.mean, ","), " and deviation ",
                                   absl::StrJoin(rule.deviation, ",")));
    }
    if (!metadata.labels.empty()) facts.push_back(Counted(std::ssize(metadata.labels), "label"));
    rows.push_back({Printable(port.name), absl::StrJoin(facts, "; ")});
  }
  return FormatTable(rows);
}

Json PortToJson(const Port& port) {
  Json shape = port.type.shape ? Json::Array() : Json();
  for (const Dim& size : port.type.shape.value_or(Shape())) {
    shape.Append(size.is_constant() ? Json(size.value()) : Json(size.ToString()));
  }
  Json json = Json::Object(
      {{"name", port.name}, {"type", std::string(NameOf(port.type.element))}, {"shape", shape}});
  if (const auto& quantization = port.type.quantization) {
    json.Set("scales", Json::ArrayOf(quantization->scales));
    json.Set("zero_points", Json::ArrayOf(quantization->zero_points));
  }
  const PortMetadata& metadata = port.metadata;
  if (!metadata.mean.empty()) json.Set("mean", Json::ArrayOf(metadata.mean));
  if (!metadata.deviation.empty()) json.Set("deviation", Json::ArrayOf(metadata.deviation));
  if (!metadata.labels.empty()) json.Set("label_count", metadata.labels.size());
  return json;
}

Json PortsToJson(absl::Span<const Port> ports) {
  Json list = Json::Array();
  for (const Port& port : ports) list.Append(PortToJson(port));
  return list;
}

bool ConvertsLayout(const StepInfo& step) { return step.op == "ConvertLayout"; }

std::string StepsToText(const PlanInfo& plan) {
  Table rows = {{"op", "kernel", "layout", "output", "name"}};
  for (const StepInfo& step : plan.steps) {
    rows.push_back(
        {step.op,
         step.detail.empty() ? step.kernel : absl::StrCat(step.kernel, " (", step.detail, ")"),
         !ConvertsLayout(step) ? step.layout : absl::StrCat(step.input_layout, " -> ", step.layout),
         absl::StrCat(NameOf(step.type), " ", ToString(step.dims)), Printable(step.name)});
  }
  return FormatTable(rows);
}

Json StepsToJson(const PlanInfo& plan) {
  Json list = Json::Array();
  for (const StepInfo& step : plan.steps) list.Append(StepToJson(step));
  return list;
}

std::string StoredPlansToText(const CompiledModel& model, const PlanInfo& plan) {
  if (plan.stored_plans.empty()) {
    const std::string& reason = model.definition().why_no_plans;
    return absl::StrCat("stored plans: none", reason.empty() ? "" : "; ", reason, "\n");
  }
  Table rows;
  for (const StoredPlanInfo& stored : plan.stored_plans) {
    rows.push_back({Printable(stored.cpu),
                    stored.tuned_threads == 0
                        ? "cost model"
                        : "tuned on " + Counted(stored.tuned_threads, "thread"),
                    stored.why_not.empty() ? "applies" : "does not apply: " + stored.why_not,
                    Printable(stored.stage)});
  }
  return absl::StrCat("stored plans, on this ", ThisCpuClass().name, " CPU, where loading packed ",
                      Counted(model.pack_count(), "weight tensor"), ":\n", FormatTable(rows));
}

Json StoredPlansToJson(const CompiledModel& model, const PlanInfo& plan) {
  const auto or_null = [](const std::string& text) { return text.empty() ? Json() : Json(text); };
  Json list = Json::Array();
  for (const StoredPlanInfo& stored : plan.stored_plans) {
    list.Append(
        Json::Object({{"cpu", stored.cpu},
                      {"threads", stored.tuned_threads == 0 ? Json() : Json(stored.tuned_threads)},
                      {"stage", stored.stage},
                      {"applies", stored.why_not.empty()},
                      {"reason", or_null(stored.why_not)}}));
  }
  return Json::Object({{"cpu", std::string(ThisCpuClass().name)},
                       {"ignored", or_null(model.definition().why_no_plans)},
                       {"plans", list}});
}

std::vector<std::string> SignatureNames(const Model& model) {
  std::vector<std::string> names(model.signature_count());
  for (size_t i = 0; i < names.size(); ++i) names[i] = model.signature(i).name();
  return names;
}

std::string InspectionToText(const Model& model, const Signature& signature, const PlanInfo& plan) {
  std::string text;
  Table metadata;
  for (const auto& [key, value] : model.metadata()) {
    metadata.push_back({Printable(key), Printable(value)});
  }
  if (!metadata.empty()) absl::StrAppend(&text, "metadata:\n", FormatTable(metadata));
  if (model.signature_count() > 1) {
    text += "signatures:\n";
    for (const std::string& name : SignatureNames(model)) {
      absl::StrAppend(&text, "  ", Printable(name), name == signature.name ? " (shown)\n" : "\n");
    }
  }
  absl::StrAppend(&text, "inputs:\n", PortsToText(signature.inputs()), "outputs:\n",
                  PortsToText(signature.outputs()), RewritesToText(model),
                  DeclinedRewritesToText(model), StoredPlansToText(*model.get()->compiled, plan));
  absl::StrAppend(&text, "plan: ", Counted(std::ssize(plan.steps), "node"), " on ",
                  Counted(plan.threads, "thread"), ", in an arena of ",
                  FormatBytes(static_cast<int64_t>(plan.arena_bytes)), "\n", StepsToText(plan));
  return text;
}

Json InspectionToJson(const Model& model, const Signature& signature, const PlanInfo& plan) {
  Json metadata = Json::Object();
  for (const auto& [key, value] : model.metadata()) metadata.Set(key, value);
  return Json::Object({{"metadata", metadata},
                       {"signatures", Json::ArrayOf(SignatureNames(model))},
                       {"inputs", PortsToJson(signature.inputs())},
                       {"outputs", PortsToJson(signature.outputs())},
                       {"optimizer", RewritesToJson(model)},
                       {"threads", plan.threads},
                       {"arena_bytes", plan.arena_bytes},
                       {"least_arena_bytes", plan.least_arena_bytes},
                       {"packed_while_loading", model.get()->compiled->pack_count()},
                       {"stored_plans", StoredPlansToJson(*model.get()->compiled, plan)},
                       {"nodes", StepsToJson(plan)}});
}

// Where shapes or branches depend on values, the rest of the plan exists only after a run.
PlanInfo WholePlanOf(Session& session) {
  PlanInfo plan = PlanOf(session);
  if (plan.complete) return plan;
  if (strop_session_run(session.get()) != STROP_OK) {
    Note(
        absl::StrCat("only the first nodes are listed: the rest depend on the inputs' values, and "
                     "a run with these failed: ",
                     strop_last_error()));
    return plan;
  }
  Note("some nodes depend on the inputs' values; they are listed as they ran with these inputs");
  return PlanOf(session);
}

}  // namespace

void InspectCommand(const Arguments& arguments) {
  CheckDiagnosisFiles(arguments);
  ModelArguments verified = arguments.model;
  verified.verify_weights = true;
  const Model model = OpenModel(verified);
  Session session = OpenSession(model, arguments.model);
  Inputs inputs(session, arguments, Inputs::Missing::kMakeUp);
  inputs.FeedTo(session);
  PlanInfo plan;
  Concerning(arguments.model.path, [&] { plan = WholePlanOf(session); });
  const Signature& signature = SignatureOf(session);
  Json json = InspectionToJson(model, signature, plan);
  std::string text = InspectionToText(model, signature, plan);
  if (arguments.diagnosis.advise || !arguments.diagnosis.dot.empty()) {
    const ProfiledModel profiled = OrThrow(api::ProfiledModelOf(*session.get()));
    const Diagnosis diagnosis = OrThrow(Examine(profiled), arguments.model.path);
    WriteDiagnosisFiles(arguments, profiled, diagnosis);
    if (arguments.diagnosis.advise) {
      json.Set("advice", AdviceToJson(diagnosis));
      text += AdviceToText(diagnosis);
    }
  }
  PrintResults(arguments.model.json ? json.ToText() : text);
}

}  // namespace strop::cli
