// Writes .strop files of the kernel tests' samples and of random graphs into FOLDER/strop, with
// plans and packed weights where they have any, and tuning caches into FOLDER/cache.
#include <cstdio>
#include <filesystem>

#include "optimizer/tuning/cache_file.h"
#include "optimizer/tuning/tuner.h"
#include "runtime/tuning/make_plans.h"
#include "schema/formats/strop/writer/writer.h"
#include "tests/fuzz/targets.h"
#include "tests/kernels/samples.h"
#include "tests/optimizer/random_graph.h"
#include "tests/tuning/scripted_clock.h"

namespace strop::fuzz {
namespace {

constexpr int kSamplesPerOperator = 12;
constexpr int kRandomGraphs = 200;

void Check(const absl::Status& status) {
  if (!status.ok()) throw std::runtime_error(std::string(status.message()));
}

void WriteSeed(Graph graph, const std::vector<Tensor>& inputs, bool planned,
               const std::string& path) {
  const auto model = std::make_shared<ModelDefinition>();
  model->signatures.push_back({"main", std::move(graph)});
  model->optimized = planned;
  std::vector<StoredPlan> plans;
  if (planned) {
    const DryRun dry_run = Must(DryRun::Of({.model = model, .inputs = inputs}));
    plans = Must(MakeTargetPlans(dry_run.stages(), CpuClassOf(HostTarget().features).cpu_class));
  }
  Check(WriteStrop(*model, path, plans));
}

void WriteModels(const std::string& folder) {
  for (const auto& [op, sampler] : AllSamplers()) {
    for (int seed = 0; seed < kSamplesPerOperator; ++seed) {
      Random random(seed);
      const Sample sample = sampler(random);
      Graph graph;
      const Node& node = AddSampleNode(graph, op, sample);
      std::vector<Tensor> inputs;
      for (size_t i = 0; i < node.inputs.size(); ++i) {
        if (node.inputs[i] && !node.inputs[i]->constant) inputs.push_back(sample.inputs[i].value());
      }
      for (Value* output : node.outputs) graph.AddOutput("y", output);
      WriteSeed(std::move(graph), inputs, seed % 2 == 0, absl::StrCat(folder, "/", op, seed));
    }
  }
  for (int seed = 0; seed < kRandomGraphs; ++seed) {
    TestGraph test(seed);
    BuildRandomGraph(test);
    WriteSeed(std::move(test.graph()), test.samples(), seed % 4 == 0,
              absl::StrCat(folder, "/random", seed));
  }
}

void WriteCaches(const std::string& folder) {
  for (int seed = 0; seed < 4; ++seed) {
    Random random(seed);
    ScriptedClock clock([&](const Choice& /*choice*/) { return random.Real(1e-5, 1e-4); });
    Tuner tuner(0, clock);
    Check(tuner.AddGraph(TunableModel().signatures[0].graph, 1));
    Check(AddToTuningCache(absl::StrCat(folder, "/tuned", seed), tuner.Run(1e9)));
  }
}

}  // namespace
}  // namespace strop::fuzz

int main(int argc, char** argv) try {
  const std::filesystem::path folder = std::vector<std::string>(argv, argv + argc).at(1);
  for (const char* target : {"strop", "cache"}) create_directories(folder / target);
  strop::fuzz::WriteModels(folder / "strop");
  strop::fuzz::WriteCaches(folder / "cache");
  return 0;
} catch (const std::exception& error) {
  std::fprintf(stderr, "%s\n", error.what());
  return 1;
}
