#pragma once

#include "kernels/core/binder.h"

namespace strop {

// A convolution's weights as [tap, input channel of the group, output channel], in their own type.
class TapMajorWeights {
 public:
  // A KernelDef::compile, which packs the weights if they are constant.
  static absl::StatusOr<CompiledKernel> Compile(const Problem& problem, const Target& target,
                                                WeightCache& cache);

  TapMajorWeights() = default;
  // Weights that the graph computes get a phase that packs them on every run. It must be the first
  // to reserve scratch memory.
  TapMajorWeights(const Problem& problem, Binder& binder);

  template <typename T>
  const T* In(const KernelCall& call) const {
    return reinterpret_cast<const T*>(constant_ != nullptr ? constant_ : call.scratch);
  }

 private:
  const std::byte* constant_ = nullptr;
};

}  // namespace strop
