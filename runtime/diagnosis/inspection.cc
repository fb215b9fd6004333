#include "runtime/diagnosis/inspection.h"

#include "kernels/core/target.h"
#include "runtime/diagnosis/profile_json.h"
#include "schema/support/log.h"

namespace strop {
namespace {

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

Json StepsToJson(const PlanInfo& plan) {
  Json list = Json::Array();
  for (const StepInfo& step : plan.steps) list.Append(StepToJson(step));
  return list;
}

Json StoredPlansToJson(const CompiledModel& model, const PlanInfo& plan) {
  const auto or_null = [](const std::string& text) { return text.empty() ? Json() : Json(text); };
  Json list = Json::Array();
  for (size_t i = 0; i < plan.stored_plans.size(); ++i) {
    const StoredPlanInfo& stored = plan.stored_plans[i];
    const StoredReplay& replay = (*model.definition().plans)[i].replay;
    list.Append(
        Json::Object({{"cpu", stored.cpu},
                      {"threads", stored.tuned_threads == 0 ? Json() : Json(stored.tuned_threads)},
                      {"stage", stored.stage},
                      {"applies", stored.why_not.empty()},
                      {"reason", or_null(stored.why_not)},
                      {"replay", !replay.words.empty()},
                      {"why_no_replay", or_null(replay.why_missing)}}));
  }
  return Json::Object({{"cpu", std::string(CpuClassOf(HostTarget().features).cpu_class)},
                       {"ignored", or_null(model.definition().why_no_plans)},
                       {"plans", list}});
}

// Where shapes or branches depend on values, the rest of the plan exists only after a run.
absl::StatusOr<PlanInfo> WholePlanOf(Executor& executor) {
  STROP_ASSIGN_OR_RETURN(PlanInfo plan, executor.DescribePlan());
  if (plan.complete) return plan;
  absl::Status run;
  try {
    run = executor.Run();
  } catch (const PastMemoryLimit& error) {
    run = absl::ResourceExhaustedError(error.what());
  } catch (const std::bad_alloc&) {
    run = absl::ResourceExhaustedError("out of memory");
  }
  if (!run.ok()) {
    Warn(
        absl::StrCat("only the first nodes are listed: the rest depend on the inputs' values, and "
                     "a run with these failed: ",
                     run.message()));
    return plan;
  }
  Warn("some nodes depend on the inputs' values; they are listed as they ran with these inputs");
  return executor.DescribePlan();
}

}  // namespace

Json RewritesToJson(const OptimizerReport& report) {
  if (report.nodes_before == 0) return {};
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

absl::StatusOr<Json> Inspect(Executor& executor, const OptimizerReport& rewrites) {
  STROP_ASSIGN_OR_RETURN(const PlanInfo plan, WholePlanOf(executor));
  const CompiledModel& model = executor.model();
  Json metadata = Json::Object();
  for (const auto& [key, value] : model.definition().metadata) metadata.Set(key, value);
  Json signatures = Json::Array();
  for (const Signature& each : model.definition().signatures) signatures.Append(each.name);
  return Json::Object({{"metadata", metadata},
                       {"signatures", signatures},
                       {"inputs", PortsToJson(executor.signature().inputs())},
                       {"outputs", PortsToJson(executor.signature().outputs())},
                       {"optimizer", RewritesToJson(rewrites)},
                       {"threads", plan.threads},
                       {"arena_bytes", plan.arena_bytes},
                       {"least_arena_bytes", plan.least_arena_bytes},
                       {"packed_while_loading", model.pack_count()},
                       {"stored_plans", StoredPlansToJson(model, plan)},
                       {"nodes", StepsToJson(plan)}});
}

}  // namespace strop
