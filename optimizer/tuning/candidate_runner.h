#pragma once

#include <memory>
#include <vector>

#include "optimizer/lowering/choice.h"

namespace strop {

// A node's operands in one placement's layouts, which the trials in that placement share.
struct OperandBuffers {
  OperandBuffers(const Problem& problem, const std::vector<Tensor>& plain_inputs);

  std::vector<Tensor> inputs;
  Tensor output;
};

// One kernel made ready for one problem, with weights of its own. Use it under one ThreadScope.
class CandidateRunner {
 public:
  static absl::StatusOr<CandidateRunner> Prepare(Choice choice,
                                                 std::shared_ptr<OperandBuffers> memory);

  const Choice& choice() const { return choice_; }
  size_t scratch_bytes() const { return kernel_.scratch_bytes; }

  // Runs the kernel, and gives its output in the plain layout. The next run may overwrite it.
  absl::StatusOr<Tensor> Compute(std::byte* scratch) const;
  // As in a model, where a residual lies in the output's memory if the kernel allows it.
  void Run(std::byte* scratch) const;
  // Brings them into the caches, as the node before would have.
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

// Reads every cache line, shared out among the threads.
void ReadThrough(const void* data, size_t size);

}  // namespace strop
