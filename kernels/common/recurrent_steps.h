// The time steps of RNN, GRU and LSTM in float32. A back end supplies the GEMM and the activations.
#pragma once

#include "kernels/core/binder.h"
#include "schema/ops/activation.h"
#include "schema/ops/recurrent.h"

namespace strop {

class RecurrentPrimitives {
 public:
  // sums += x times the transposed weights of some adjacent gates. A call covers all the gates,
  // except that a GRU's R takes two calls: for its first two gates, and for its last.
  struct GemmArgs {
    // kW or kR.
    Recurrence::Input weights;
    int64_t direction;
    int64_t first_gate;
    int64_t gates;
    int64_t rows;
    const float* x;
    int64_t x_stride;
    float* sums;
    int64_t sums_stride;
  };

  virtual ~RecurrentPrimitives() = default;
  virtual void AccumulateGemm(const KernelCall& call, const GemmArgs& gemm) const = 0;
  virtual void Activate(const Activation& activation, const float* x, float* y,
                        int64_t count) const = 0;
};

// `primitives` must outlive the binding.
void BindRecurrence(const Problem& problem, const RecurrentPrimitives& primitives, Binder& binder);

}  // namespace strop
