// Chooses the float type that each node computes in. It happens when a model is loaded, so a saved
// model keeps its own types.
#pragma once

#include <memory>
#include <optional>

#include "kernels/core/kernel.h"

namespace strop {

// The type of convolutions and matrix products. All other arithmetic on f16 and bf16 is done in
// f32.
enum class Precision : uint8_t {
  // bf16 where the model has bf16, and otherwise f32.
  kAuto,
  kF32,
  // Also for the products of f32 and f16 models, if their weights are constants.
  kBF16,
};

// The graph with Cast nodes wherever neighbours differ, or `graph` itself if nothing changes.
// Inputs and outputs keep their types. Warns, once per process, if bf16 will be slow on the back
// end.
std::shared_ptr<const Graph> InPrecision(const std::shared_ptr<const Graph>& graph,
                                         Precision precision, std::optional<Backend> backend);

}  // namespace strop
