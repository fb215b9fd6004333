// Random quantized graphs become integer operators throughout, and give the same bytes everywhere.
#include <set>

#include "kernels/registry.h"
#include "optimizer/passes/optimizer.h"
#include "schema/graph/print.h"
#include "schema/ops/quantized/quantized.h"
#include "tests/optimizer/random_quantized_graph.h"
#include "tests/support/execute.h"

namespace strop {
namespace {

testing::AssertionResult GivesEverywhere(const Graph& graph, const std::vector<Tensor>& inputs,
                                         const std::vector<Tensor>& expected, Random& random) {
  for (const std::optional<Backend> backend : std::vector<std::optional<Backend>>{
           std::nullopt, Backend::kReference, Backend::kEigen, Backend::kOneDnn, Backend::kSimd}) {
    if (backend && !HasBackend(*backend)) continue;
    const auto layout = static_cast<LayoutPreference>(random.Int(0, 3));
    const auto threads = static_cast<int>(random.Int(1, 3));
    Executor executor(Compile(graph, {backend, layout}), threads);
    if (auto same = AllNear(Must(Execute(executor, inputs)), expected, 0); !same) {
      return same << "\non " << (backend ? NameOf(*backend) : "auto") << " with layout "
                  << static_cast<int>(layout) << " and " << threads << " threads\n"
                  << ToString(graph);
    }
  }
  return testing::AssertionSuccess();
}

TEST(RandomQuantizedGraphs, RunOnIntegersAndGiveTheSameBytesEverywhere) {
  std::set<std::string> seen;
  for (uint64_t seed = 0; seed < 400; ++seed) {
    SCOPED_TRACE(absl::StrCat("seed ", seed));
    const bool exact = seed % 2 == 0;
    RandomQuantizedGraph built(seed, exact);
    Graph graph = Must(CopyGraph(built.graph()));
    for (const PassReport& pass : Must(Optimize(graph)).passes) {
      if (pass.rewrites > 0) seen.insert(pass.name);
    }
    for (const Node& node : graph.nodes()) {
      seen.emplace(node.op->name());
      ASSERT_FALSE(node.Is(op::kQuantizeLinear)) << "a float island in\n" << ToString(graph);
    }
    const std::vector<Tensor> expected =
        Must(Interpret(exact ? built.graph() : graph, built.samples()));
    ASSERT_TRUE(GivesEverywhere(graph, built.samples(), expected, built.random()))
        << "which was\n"
        << ToString(built.graph());
  }
  for (const char* name :
       {"keep-quantized", "fuse-quantized", "fold-dequantized", "QuantizedConv",
        "QuantizedConvTranspose", "QuantizedMatMul", "QuantizedAdd", "QuantizedMul",
        "QuantizedAveragePool", "QuantizedReduceMean", "QuantizedSoftmax", "Lookup", "Resize"}) {
    EXPECT_TRUE(seen.contains(name)) << name;
  }
}

}  // namespace
}  // namespace strop
