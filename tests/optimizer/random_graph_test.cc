// Optimized, on each back end, must equal unoptimized on the reference. For a long run, set
// STROP_RANDOM_GRAPHS to the number of graphs, and STROP_RANDOM_SEED to the first seed.
#include "tests/optimizer/random_graph.h"

#include <set>

#include "kernels/registry.h"
#include "optimizer/passes/optimizer.h"
#include "schema/graph/print.h"
#include "tests/optimizer/seeds.h"
#include "tests/support/execute.h"

namespace strop {
namespace {

// Rules must prove their conditions on symbols too.
Graph WithSomeDynamicDims(TestGraph& built) {
  std::vector<TensorType> types;
  for (const Port& port : built.graph().inputs()) types.push_back(port.type);
  if (built.random().Chance(0.4)) {
    for (TensorType& type : types) {
      for (Dim& size : *type.shape) size = built.random().Chance(0.4) ? Dim::Unknown() : size;
    }
  }
  return Must(CopyGraph(built.graph(), types));
}

testing::AssertionResult SurvivesOptimizing(uint64_t seed, std::set<std::string>& passes_fired) {
  TestGraph built(seed);
  BuildRandomGraph(built);
  const std::vector<Tensor> expected = Must(Interpret(built.graph(), built.samples()));
  Graph graph = WithSomeDynamicDims(built);
  for (const PassReport& pass : Must(Optimize(graph)).passes) {
    if (pass.rewrites > 0) passes_fired.insert(pass.name);
  }
  // An unset back end leaves the choice to the cost model.
  const std::vector<std::optional<Backend>> backends = {
      Backend::kReference, Backend::kEigen, Backend::kOneDnn, Backend::kSimd, std::nullopt};
  for (const std::optional<Backend>& backend : backends) {
    if (backend && !HasBackend(*backend)) continue;
    const auto layout = static_cast<LayoutPreference>(built.random().Int(0, 3));
    Executor executor(Compile(graph, {backend, layout}), 1);
    const absl::StatusOr<std::vector<Tensor>> actual = Execute(executor, built.samples());
    testing::AssertionResult result =
        actual.ok() ? AllNear(*actual, expected, kRandomGraphTolerance) : Succeeds(actual.status());
    if (!result) {
      return result << "\non " << (backend ? NameOf(*backend) : "auto") << " with layout "
                    << static_cast<int>(layout) << "\n"
                    << ToString(built.graph()) << "became\n"
                    << ToString(graph);
    }
  }
  return testing::AssertionSuccess();
}

TEST(RandomGraphs, KeepTheirNumbersOnEveryBackEnd) {
  const auto [first, count] = SeedsFromEnvironment(1000);
  std::set<std::string> passes_fired;
  for (uint64_t seed = first; seed < first + count; ++seed) {
    try {
      EXPECT_TRUE(SurvivesOptimizing(seed, passes_fired)) << "seed " << seed;
    } catch (const std::exception& error) {
      ADD_FAILURE() << "seed " << seed << ": " << error.what();
    }
  }
  // A pass that the generator never sets off is not being tested.
  if (count < 1000) return;
  // These need quantized graphs, and have random tests of their own.
  passes_fired.insert({"keep-quantized", "fuse-quantized", "fold-dequantized"});
  passes_fired.insert({"fuse-dynamic-quantization", "share-tied-tables"});
  // This one changes numbers on purpose.
  passes_fired.insert("recognize-phase");
  for (const std::string& pass : PassNames()) EXPECT_TRUE(passes_fired.contains(pass)) << pass;
}

}  // namespace
}  // namespace strop
