// Runs one autotuning candidate outside any model.
#pragma once

#include <memory>
#include <vector>

#include "optimizer/lowering/choice.h"

namespace strop {

// A node's inputs and output in one placement's layouts. Candidates in that placement share them.
struct OperandBuffers {
  OperandBuffers(const Problem& problem, const std::vector<Tensor>& plain_inputs);

  std::vector<Tensor> inputs;
  Tensor output;
};

// One kernel prepared for one problem, with its own copy of the weights. Prepare and run it under
// the same ThreadScope.
class CandidateRunner {
 public:
  static absl::StatusOr<CandidateRunner> Prepare(Choice choice,
                                                 std::shared_ptr<OperandBuffers> memory);

  const Choice& choice() const { return choice_; }
  size_t scratch_bytes() const { return kernel_.scratch_bytes; }

  // Runs the kernel, and gives its output in the plain layout. The next run may overwrite it.
  absl::StatusOr<Tensor> Compute(std::byte* scratch) const;
  // The run that is timed. As in a model, it adds a residual in place if the kernel allows that.
  void Run(std::byte* scratch) const;
  // Loads the inputs, output and scratch memory into the caches, as the previous node would have.
  void WarmActivations(std::byte* scratch) const;

 private:
  Choice choice_;
  Kernel kernel_;
  std::unique_ptr<KernelState> state_;
  std::shared_ptr<OperandBuffers> memory_;
  std::vector<Bytes> constants_;
  std::vector<const void*> inputs_;
  std::vector<const void*> inputs_in_place_;
};

// Reads every cache line of `data`, split among the threads.
void ReadThrough(const void* data, size_t size);

}  // namespace strop
