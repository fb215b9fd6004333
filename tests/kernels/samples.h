// Random problems, on which every kernel in the registry is compared with the reference.
#pragma once

#include <functional>
#include <map>
#include <string>
#include <vector>

#include "kernels/core/kernel.h"
#include "schema/ops/activation.h"
#include "tests/support/testing.h"

namespace strop {

// A valid node, and its inputs.
struct Sample {
  OpInputs inputs;
  Attributes attrs;
  int output_count = 1;
  // Inputs that the kernel sees as constants. Those that shapes depend on must be listed.
  std::vector<int> constants;
  // As for Near().
  double tolerance = 1e-5;
};

// By operator name.
using Samplers = std::map<std::string, std::function<Sample(Random&)>>;

const Samplers& AllSamplers();
// From its operator's sampler, unless the kernel takes only what that would hardly ever draw.
Sample SampleFor(const KernelDef& kernel, Random& random);
// A Gemm or MatMul of few rows, with many weights that fit 16 bits.
Sample NarrowWeightsSample(absl::string_view op, Random& random);

// The inputs that are not constants become the graph's.
const Node& AddSampleNode(Graph& graph, absl::string_view op, const Sample& sample);

// Perhaps a residual and an activation, for a sample whose last input is the bias or its place.
void AddRandomEpilogue(absl::string_view op, Random& random, Sample& sample);

void AddMathSamplers(Samplers& samplers);
void AddMovementSamplers(Samplers& samplers);
void AddWindowSamplers(Samplers& samplers);
void AddMatrixSamplers(Samplers& samplers);
void AddAttentionSamplers(Samplers& samplers);
void AddBlockSamplers(Samplers& samplers);
void AddSequenceSamplers(Samplers& samplers);
void AddTreeSampler(Samplers& samplers);
// These build on the others, so they come last.
void AddDynamicSamplers(Samplers& samplers);
void AddQuantizedSamplers(Samplers& samplers);
void AddIntBoolF16Samplers(Samplers& samplers);

}  // namespace strop
