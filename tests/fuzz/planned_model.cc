#include "tests/fuzz/planned_model.h"

#include "runtime/tuning/make_plans.h"
#include "schema/formats/strop/writer/writer.h"
#include "schema/os/file.h"
#include "tests/support/scratch_folder.h"

namespace strop::fuzz {

PlannedModel::PlannedModel(Graph graph, std::vector<Tensor> inputs) : inputs(std::move(inputs)) {
  model->signatures.push_back({"main", std::move(graph)});
}

PlannedModel PlannedModel::Of(absl::string_view op, Sample sample, bool has_fixed_weights) {
  for (int i = 1; has_fixed_weights && i < std::ssize(sample.inputs); ++i) {
    sample.constants.push_back(i);
  }
  Graph graph;
  const Node& node = AddSampleNode(graph, op, sample);
  std::vector<Tensor> inputs;
  for (size_t i = 0; i < node.inputs.size(); ++i) {
    if (node.inputs[i] && !node.inputs[i]->constant) inputs.push_back(sample.inputs[i].value());
  }
  for (Value* output : node.outputs) graph.AddOutput("y", output);
  return {std::move(graph), std::move(inputs)};
}

void PlannedModel::Plan(absl::string_view cpu_class) {
  if (cpu_class.empty()) cpu_class = CpuClassOf(HostTarget().features).cpu_class;
  model->optimized = true;
  const DryRun dry_run = Must(DryRun::Of({.model = model, .inputs = inputs}));
  plans = Must(MakeTargetPlans(*model, dry_run.stages(), cpu_class));
}

void PlannedModel::Write(const std::string& path) const {
  const absl::Status written = WriteStrop(*model, path, plans);
  if (!written.ok()) throw std::runtime_error(std::string(written.message()));
}

std::string PlannedModel::File() const {
  const ScratchFolder folder;
  Write(folder / "model.strop");
  return std::string(Must(MapFile(folder / "model.strop")).view());
}

}  // namespace strop::fuzz
