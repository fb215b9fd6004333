// Writes .strop files of the kernel tests' samples and of random graphs into FOLDER/strop, with
// plans and packed weights where they have any. Those with a replay also go into FOLDER/replay, and
// tuning caches into FOLDER/cache.
#include <cstdio>
#include <filesystem>

#include "optimizer/tuning/cache_file.h"
#include "optimizer/tuning/tuner.h"
#include "tests/fuzz/planned_model.h"
#include "tests/fuzz/targets.h"
#include "tests/optimizer/random_graph.h"
#include "tests/tuning/scripted_clock.h"

namespace strop::fuzz {
namespace {

constexpr int kSamplesPerOperator = 12;
constexpr int kRandomGraphs = 200;

void Check(const absl::Status& status) {
  if (!status.ok()) throw std::runtime_error(std::string(status.message()));
}

void WriteSeed(PlannedModel model, bool planned, const std::string& folder,
               const std::string& name) {
  if (planned) model.Plan();
  model.Write(absl::StrCat(folder, "/strop/", name));
  if (model.has_replay()) model.Write(absl::StrCat(folder, "/replay/", name));
}

void WriteModels(const std::string& folder) {
  for (const auto& [op, sampler] : AllSamplers()) {
    for (int seed = 0; seed < kSamplesPerOperator; ++seed) {
      Random random(seed);
      WriteSeed(PlannedModel::Of(op, sampler(random), seed % 3 == 1), seed % 3 != 0, folder,
                absl::StrCat(op, seed));
    }
  }
  for (int seed = 0; seed < kRandomGraphs; ++seed) {
    TestGraph test(seed);
    BuildRandomGraph(test);
    WriteSeed({std::move(test.graph()), test.samples()}, seed % 4 == 0, folder,
              absl::StrCat("random", seed));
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
  for (const char* target : {"strop", "replay", "cache"}) create_directories(folder / target);
  strop::fuzz::WriteModels(folder);
  strop::fuzz::WriteCaches(folder / "cache");
  return 0;
} catch (const std::exception& error) {
  std::fprintf(stderr, "%s\n", error.what());
  return 1;
}
