#include <algorithm>

#include "schema/ops/registry.h"
#include "tests/kernels/samples.h"

namespace strop {

const Samplers& AllSamplers() {
  static const Samplers kSamplers = [] {
    Samplers samplers;
    AddMathSamplers(samplers);
    AddMovementSamplers(samplers);
    AddWindowSamplers(samplers);
    AddMatrixSamplers(samplers);
    AddAttentionSamplers(samplers);
    AddBlockSamplers(samplers);
    AddSequenceSamplers(samplers);
    AddTreeSampler(samplers);
    AddDynamicSamplers(samplers);
    AddQuantizedSamplers(samplers);
    AddIntBoolF16Samplers(samplers);
    return samplers;
  }();
  return kSamplers;
}

const Node& AddSampleNode(Graph& graph, absl::string_view op, const Sample& sample) {
  NamedNodeSpec spec{.op = op, .attrs = sample.attrs, .output_count = sample.output_count};
  for (int i = 0; i < std::ssize(sample.inputs); ++i) {
    const std::optional<Tensor>& input = sample.inputs[i];
    if (!input) {
      spec.inputs.push_back(nullptr);
    } else if (std::ranges::count(sample.constants, i) > 0) {
      spec.inputs.push_back(graph.AddConstant(*input));
    } else {
      spec.inputs.push_back(Must(graph.AddInput("x", {input->type(), ToShape(input->dims())})));
    }
  }
  return *Must(AddNamedNode(graph, std::move(spec)));
}

Sample SampleFor(const KernelDef& kernel, Random& random) {
  if (kernel.variant == "narrow_weights") return NarrowWeightsSample(kernel.op.name(), random);
  return AllSamplers().at(std::string(kernel.op.name()))(random);
}

}  // namespace strop
