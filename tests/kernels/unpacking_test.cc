// Packed weights that take the place of their original must give it back bit for bit.
#include "absl/strings/match.h"

#include "kernels/core/weight_cache.h"
#include "kernels/registry.h"
#include "schema/graph/op_def.h"
#include "schema/ops/registry.h"
#include "tests/kernels/samples.h"

namespace strop {
namespace {

Problem InKernelsLayout(const KernelDef& kernel, Problem problem) {
  const int64_t rank = problem.output().rank();
  if (!kernel.layouts.channels_last || rank < 3) return problem;
  for (size_t i = 0; i < problem.inputs.size(); ++i) {
    if (problem.has_input(i) && problem.op->IsDataInput(i)) {
      problem.inputs[i].layout = Layout::ChannelsLast(rank);
    }
  }
  problem.outputs[0].layout = Layout::ChannelsLast(rank);
  return problem;
}

// How many tensors the kernel has freed, over its random problems.
int CountFreedWeights(const KernelDef& kernel) {
  int freed = 0;
  for (int seed = 0; seed < 60; ++seed) {
    Random random(seed);
    const Sample sample = SampleFor(kernel, random);
    Graph graph;
    Problem problem =
        InKernelsLayout(kernel, Problem::Of(AddSampleNode(graph, kernel.op.name(), sample)));
    std::vector<std::weak_ptr<const std::byte>> originals(problem.inputs.size());
    for (size_t i = 0; i < problem.inputs.size(); ++i) {
      if (!problem.input(i).constant) continue;
      const Tensor& tensor = *sample.inputs[i];
      const Bytes copy = Bytes::CopyOf(tensor.data(), tensor.bytes().size());
      originals[i] = copy.shared();
      problem.inputs[i].constant = Tensor(tensor.type(), tensor.dims(), copy);
    }
    if (!kernel.Estimate(problem, HostTarget()).ok()) continue;
    WeightCache cache(/*frees_sources=*/true);
    EXPECT_TRUE(Succeeds(kernel.Compile(problem, HostTarget(), cache).status()));
    for (size_t i = 0; i < problem.inputs.size(); ++i) {
      if (!problem.input(i).constant) continue;
      freed += originals[i].expired() ? 1 : 0;
      EXPECT_EQ(problem.input(i).constant.Load(), *sample.inputs[i])
          << kernel.Name() << ", seed " << seed << ", input " << i;
    }
  }
  return freed;
}

TEST(SimdAndOthers, PackedWeightsReplaceTheirOriginalsWithoutLoss) {
  std::map<std::string, int> freed;
  for (const KernelDef& kernel : AllKernels()) {
    const bool multiplies =
        FindOp(kernel.op)->flushes_subnormals || absl::StrContains(kernel.op.name(), "Quantized");
    if (!multiplies || kernel.backend == Backend::kReference) continue;
    freed[absl::StrCat(NameOf(kernel.backend), ".", kernel.op.name())] += CountFreedWeights(kernel);
  }
  std::vector<std::string> expected = {"eigen.Conv", "eigen.ConvTranspose", "eigen.QuantizedConv",
                                       "eigen.QuantizedConvTranspose",
                                       "eigen.DynamicQuantizedConv"};
  if (HasBackend(Backend::kSimd)) {
    expected.insert(
        expected.end(),
        {"simd.Conv", "simd.ConvTranspose", "simd.Gemm", "simd.MatMul", "simd.GRU", "simd.LSTM",
         "simd.BlockMatMul", "simd.QuantizedConv", "simd.QuantizedMatMul",
         "simd.DynamicQuantizedConv", "simd.DynamicQuantizedMatMul", "simd.DynamicQuantizedLSTM"});
  }
  for (const std::string& name : expected) EXPECT_GT(freed[name], 0) << name;
}

}  // namespace
}  // namespace strop
