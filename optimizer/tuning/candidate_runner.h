// Runs one autotuning candidate outside any model.
#pragma once

#include <memory>
#include <vector>

#include "kernels/core/binder.h"
#include "optimizer/lowering/choice.h"

namespace strop {

// A node's inputs and output in one placement's layouts. Candidates in that placement share them.
struct OperandBuffers {
  OperandBuffers(const Problem& problem, const std::vector<Tensor>& plain_inputs);

  std::vector<Tensor> inputs;
  Tensor output;
};

// One kernel compiled and bound for one problem, with its own copy of the weights. Run it under a
// ThreadScope of the target's thread count.
class CandidateRunner {
 public:
  static absl::StatusOr<CandidateRunner> Prepare(Choice choice,
                                                 std::shared_ptr<OperandBuffers> memory,
                                                 const Target& target);

  const Choice& choice() const { return kernel_->choice; }
  size_t scratch_bytes() const { return kernel_->bound.scratch_bytes(); }

  // Runs the kernel, and gives its output in the plain layout. The next run may overwrite it.
  absl::StatusOr<Tensor> Compute(std::byte* scratch) const;
  // The run that is timed. As in a model, it adds a residual in place if the kernel allows that.
  void Run(std::byte* scratch) const;
  // Loads the inputs, output and scratch memory into the caches, as the previous node would have.
  void WarmActivations(std::byte* scratch) const;

 private:
  // The binding points into the rest, so none of it may move.
  struct Kernel {
    Choice choice;
    Target target;
    CompiledKernel compiled;
    BoundKernel bound;
  };

  std::unique_ptr<Kernel> kernel_;
  std::shared_ptr<OperandBuffers> memory_;
  std::vector<Bytes> constants_;
  std::vector<const void*> inputs_;
  std::vector<const void*> inputs_in_place_;
};

// Reads every cache line of `data`, split among the threads.
void ReadThrough(const void* data, size_t size);

}  // namespace strop
