#include "runtime/diagnosis/profile_json.h"

#include <algorithm>

#include "runtime/diagnosis/graph_run.h"
#include "schema/ops/transpose.h"

namespace strop {
namespace {

constexpr double kMilli = 1e3;
constexpr double kMicro = 1e6;
constexpr double kGiga = 1e9;

Json MachineToJson(const MachineLimits& machine) {
  Json bandwidths = Json::Array();
  for (const MachineLimits::Bandwidth& level : machine.bandwidths) {
    bandwidths.Append(Json::Object({{"working_set_bytes", level.working_set_bytes},
                                    {"gb_per_s", level.bytes_per_second / kGiga}}));
  }
  return Json::Object({{"cpu", machine.cpu},
                       {"peak_gflops", machine.operations_per_second / kGiga},
                       {"bandwidths", bandwidths}});
}

Json NodeToJson(const Diagnosis& diagnosis, int index) {
  const PlannedNode& node = diagnosis.evidence.nodes[index];
  const Work work = WorkOf(*node.step);
  Json json = StepToJson(DescribeStep(*node.step));
  json.Set("operations", work.operations);
  json.Set("bytes", work.bytes);
  json.Set("live_bytes", diagnosis.arena.live_bytes[index]);
  if (!diagnosis.evidence.profile) return json;
  json.Set("calls", node.calls);
  json.Set("ms", node.seconds * kMilli);
  json.Set("share", diagnosis.ShareOf(node.seconds));
  const Bound bound = BoundOf(work, diagnosis.evidence.profile->machine);
  const bool ran = node.seconds > 0 && bound.seconds > 0;
  json.Set("bound", ran ? Json(bound.by_compute ? "compute" : "memory") : Json());
  json.Set("efficiency", ran ? Json(bound.seconds * node.calls / node.seconds) : Json());
  return json;
}

Json MemoryToJson(const Diagnosis& diagnosis) {
  const ArenaUse& arena = diagnosis.arena;
  Json alive = Json::Array();
  size_t peak_bytes = 0;
  Json peak_node;
  if (!arena.live_bytes.empty()) {
    const int peak = arena.PeakNode();
    peak_bytes = arena.live_bytes[peak];
    peak_node = diagnosis.evidence.step(peak).name;
    for (const ArenaBlock& block : arena.AliveAt(peak)) {
      alive.Append(Json::Object({{"node", diagnosis.evidence.step(block.node).name},
                                 {"bytes", block.size},
                                 {"scratch", block.is_scratch}}));
    }
  }
  return Json::Object({{"arena_bytes", arena.bytes},
                       {"peak_bytes", peak_bytes},
                       {"peak_node", peak_node},
                       {"alive", alive}});
}

Json TraceEvent(const char* phase, const std::string& name, double start) {
  return Json::Object(
      {{"ph", phase}, {"name", name}, {"ts", start * kMicro}, {"pid", 1}, {"tid", 1}});
}

Json TraceSlice(const std::string& name, const std::string& category, double start, double end) {
  Json event = TraceEvent("X", name, start);
  event.Set("dur", (end - start) * kMicro);
  event.Set("cat", category);
  return event;
}

}  // namespace

Json StepToJson(const StepInfo& step) {
  Json json = Json::Object({{"name", step.name},
                            {"op", step.op},
                            {"kernel", step.kernel},
                            {"layout", step.layout},
                            {"type", std::string(NameOf(step.type))},
                            {"shape", Json::ArrayOf(step.dims)},
                            {"sources", Json::ArrayOf(step.sources)}});
  json.Set("tuned", step.tuned);
  if (step.group >= 0) json.Set("tile_group", step.group);
  if (!step.detail.empty()) json.Set("detail", step.detail);
  if (step.op == op::kConvertLayout.name()) json.Set("input_layout", step.input_layout);
  return json;
}

Json AdviceToJson(const Diagnosis& diagnosis) {
  Json list = Json::Array();
  for (const Finding& finding : diagnosis.advice) {
    Json nodes = Json::Array();
    for (const int node : finding.nodes) nodes.Append(diagnosis.evidence.step(node).name);
    const bool acts = !finding.action.empty();
    Json json =
        Json::Object({{"rule", finding.rule},
                      {"nodes", nodes},
                      {"ms", diagnosis.evidence.profile ? Json(finding.seconds * kMilli) : Json()},
                      {"message", absl::StrCat(finding.reason, acts ? " " : "", finding.action)},
                      {"action", acts ? Json(finding.action) : Json()}});
    if (const std::optional<PrecisionTrial>& trial = finding.trial) {
      json.Set("type", std::string(NarrowTypeName(trial->type)));
      json.Set("speedup", trial->speedup);
      json.Set("outputs", DriftsToJson(trial->outputs));
    }
    list.Append(json);
  }
  return list;
}

Json ProfileToJson(const Diagnosis& diagnosis) {
  const Evidence& evidence = diagnosis.evidence;
  Json json = Json::Object({{"threads", evidence.threads_used}});
  if (evidence.profile) {
    json.Set("runs", diagnosis.runs);
    json.Set("median_ms", evidence.profile->run_seconds * kMilli);
    json.Set("bind_ms", diagnosis.binding_seconds * kMilli);
    json.Set("machine", MachineToJson(evidence.profile->machine));
    Json load = Json::Object();
    for (const LoadPhase& phase : diagnosis.load) load.Set(phase.key, phase.seconds * kMilli);
    json.Set("load", load);
    Json operators = Json::Array();
    for (const OperatorTotal& total : diagnosis.TotalsByOperator()) {
      operators.Append(Json::Object({{"op", total.op},
                                     {"count", total.count},
                                     {"ms", total.seconds * kMilli},
                                     {"share", diagnosis.ShareOf(total.seconds)}}));
    }
    json.Set("operators", operators);
  }
  Json nodes = Json::Array();
  for (int i = 0; i < evidence.node_count(); ++i) nodes.Append(NodeToJson(diagnosis, i));
  json.Set("nodes", nodes);
  json.Set("memory", MemoryToJson(diagnosis));
  json.Set("advice", AdviceToJson(diagnosis));
  return json;
}

Json TraceToJson(const Diagnosis& diagnosis) {
  // Viewers round to nanoseconds, and drop a slice that then ends after the next one begins.
  constexpr double kGap = 2e-9;
  Json events = Json::Array();
  Json process = TraceEvent("M", "process_name", 0);
  process.Set("args", Json::Object({{"name", "strop"}}));
  events.Append(process);
  double now = 0;
  for (const LoadPhase& phase : diagnosis.load) {
    events.Append(TraceSlice(phase.description, "load", now, now + phase.seconds));
    now += phase.seconds + kGap;
  }
  events.Append(TraceSlice("fastest run", "run", now, now + diagnosis.fastest_run_seconds));
  for (const TimedCall& call : diagnosis.fastest_calls) {
    const StepInfo step = DescribeStep(diagnosis.evidence.step(call.node));
    Json slice = TraceSlice(step.name, step.op, now + call.start,
                            now + std::max(call.start, call.end - kGap));
    slice.Set("args", StepToJson(step));
    events.Append(slice);
    Json counter = TraceEvent("C", "arena", now + call.start);
    counter.Set("args", Json::Object({{"live bytes", diagnosis.arena.live_bytes[call.node]}}));
    events.Append(counter);
  }
  return Json::Object({{"traceEvents", events}, {"displayTimeUnit", "ns"}});
}

}  // namespace strop
