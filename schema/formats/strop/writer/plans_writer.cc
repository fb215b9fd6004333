#include "schema/formats/strop/writer/plans_writer.h"

#include "schema/formats/strop/container.h"
#include "schema/formats/strop/plans_generated.h"
#include "schema/support/hash_table.h"

namespace strop {

EncodedPlans EncodePlans(absl::Span<const StoredPlan> plans,
                         absl::FunctionRef<std::optional<uint32_t>(const Constant&)> blob_of) {
  EncodedPlans encoded;
  flatbuffers::FlatBufferBuilder out;
  HashMap<absl::string_view, uint64_t> offsets;
  uint64_t end = 0;
  const auto encode_form = [&](const PackedWeights& weights) {
    const auto [place, is_new] = offsets.try_emplace(weights.bytes.view(), end);
    if (is_new) {
      encoded.packed.push_back(weights.bytes);
      end += AlignUp(weights.bytes.size());
    }
    return stored::CreatePackedForm(out, weights.input, out.CreateSharedString(weights.descriptor),
                                    place->second, weights.bytes.size(), blob_of(weights.source),
                                    WeightsChecksum(weights.bytes.view()));
  };
  // The parts of a table are made in statements of their own, so that their order is fixed.
  const auto encode_step = [&](const StoredStep& step) {
    std::vector<flatbuffers::Offset<stored::PackedForm>> forms;
    for (const PackedWeights& weights : step.weights) forms.push_back(encode_form(weights));
    const auto weights = forms.empty() ? 0 : out.CreateVector(forms);
    const auto variant = out.CreateSharedString(step.variant);
    const auto order = step.order.empty() ? 0 : out.CreateVector(step.order);
    return stored::CreatePlanStep(out, step.backend, variant, step.placement, step.block, order,
                                  step.tuned, step.tunable, weights, step.node);
  };
  const auto encode_data = [&](const PackedWeights& data) {
    if (!data.source) return encode_form(data);
    const std::optional<uint32_t> blob = blob_of(data.source);
    return blob ? stored::CreatePackedForm(out, 0, 0, 0, 0, blob)
                : encode_form({.bytes = data.source.Load().bytes()});
  };
  std::vector<flatbuffers::Offset<stored::Plan>> tables;
  for (const StoredPlan& plan : plans) {
    std::vector<flatbuffers::Offset<stored::PlanStep>> steps;
    for (const StoredStep& step : plan.steps) steps.push_back(encode_step(step));
    const auto& [words, data, why_missing] = plan.replay;
    std::vector<flatbuffers::Offset<stored::PackedForm>> forms;
    for (const PackedWeights& each : data) forms.push_back(encode_data(each));
    tables.push_back(stored::CreatePlanDirect(
        out, plan.version, plan.cpu.c_str(), plan.splits_vectors, plan.onednn.c_str(), plan.threads,
        plan.stage.c_str(), plan.fingerprint, &steps, plan.operations, &words, &forms,
        why_missing.c_str()));
  }
  out.Finish(stored::CreatePlansDirect(out, &tables));
  encoded.part.assign(reinterpret_cast<const char*>(out.GetBufferPointer()), out.GetSize());
  return encoded;
}

}  // namespace strop
