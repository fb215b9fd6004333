// Running one kernel once, outside any plan: for constant folding and for tests.
#pragma once

#include <vector>

#include "kernels/core/kernel.h"

namespace strop {

// `inputs` and the results are plain; they are converted to and from the problem's layouts. The
// place of an omitted input holds any tensor.
absl::StatusOr<std::vector<Tensor>> Evaluate(const KernelDef& def, const Problem& problem,
                                             absl::Span<const Tensor> inputs);

// Whether a node's outputs are known without running the model, at a bounded cost.
bool CanFold(const Node& node);

// Those outputs, from the reference kernel, so the same on every CPU. Requires CanFold.
absl::StatusOr<std::vector<Constant>> Fold(const Node& node);

}  // namespace strop
