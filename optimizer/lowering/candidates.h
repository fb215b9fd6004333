// Kernel selection: the candidate kernels and layouts of each node.
#pragma once

#include <string>
#include <vector>

#include "optimizer/lowering/choice.h"
#include "optimizer/lowering/options.h"

namespace strop {

// For each node in order, its candidates: the fastest kernel in each layout that is worth trying.
// Every size in the graph must be a constant. Fails if some node has no kernel.
absl::StatusOr<std::vector<std::vector<Choice>>> ListCandidates(const Graph& graph,
                                                                const LoweringOptions& options,
                                                                const Target& target);

// Whether it is one of Eigen's kernels for quantized layers, which a node gets only if no simd
// kernel takes it, or if the options prefer Eigen. So a build for a CPU with vectors can do without
// them.
inline bool IsQuantizedFallback(const KernelDef& kernel) {
  return kernel.backend == Backend::kEigen && kernel.variant == "integer";
}

// Tells problems of one operator apart: by parameters, types, shapes, layouts and the contents of
// constants up to this many elements.
inline constexpr int64_t kLargestConstantInKey = 16;
std::string ProblemKey(const Problem& problem);

}  // namespace strop
