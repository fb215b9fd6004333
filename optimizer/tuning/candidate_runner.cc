#include "optimizer/tuning/candidate_runner.h"

#include <algorithm>

#include "kernels/copy/layout_conversion.h"
#include "kernels/core/parallel.h"
#include "kernels/core/weight_cache.h"

namespace strop {

OperandBuffers::OperandBuffers(const Problem& problem, const std::vector<Tensor>& plain_inputs)
    : inputs(plain_inputs),
      output(Tensor::Zeros(problem.output().type,
                           problem.output().layout.PhysicalDims(problem.output().dims))) {
  for (size_t i = 0; i < inputs.size(); ++i) {
    inputs[i] = LaidOut(inputs[i], problem.input(i).layout);
  }
}

absl::StatusOr<CandidateRunner> CandidateRunner::Prepare(Choice choice,
                                                         std::shared_ptr<OperandBuffers> memory,
                                                         const Target& target) {
  CandidateRunner runner;
  runner.kernel_ = std::make_unique<Kernel>(Kernel{std::move(choice), target});
  Kernel& kernel = *runner.kernel_;
  const KernelDef& def = *kernel.choice.kernel;
  const Problem& problem = kernel.choice.problem;
  // A cache of its own: packed weights shared with another candidate would already be warm.
  WeightCache weights;
  STROP_ASSIGN_OR_RETURN(kernel.compiled, def.Compile(problem, target, weights));
  STROP_RETURN_IF_ERROR(kernel.bound.Bind(def, kernel.compiled, problem, kernel.target));
  for (size_t i = 0; i < memory->inputs.size(); ++i) {
    const Bytes& bytes = memory->inputs[i].bytes();
    if (!problem.has_input(i) || kernel.compiled.Packs(i)) {
      runner.inputs_.push_back(nullptr);
    } else if (problem.input(i).constant) {
      runner.constants_.push_back(Bytes::CopyOf(bytes.data(), bytes.size()));
      runner.inputs_.push_back(runner.constants_.back().data());
    } else {
      runner.inputs_.push_back(bytes.data());
    }
  }
  runner.inputs_in_place_ = runner.inputs_;
  if (const int input = def.in_place_input;
      input >= 0 && problem.has_input(input) &&
      problem.input(input).byte_size() == problem.output().byte_size()) {
    runner.inputs_in_place_[input] = memory->output.data();
  }
  runner.memory_ = std::move(memory);
  return runner;
}

absl::StatusOr<Tensor> CandidateRunner::Compute(std::byte* scratch) const {
  const Operand& result = choice().problem.output();
  Tensor& output = memory_->output;
  // Poison the shared output, so that another candidate's result cannot pass for this one's. As
  // floats these bytes are NaN.
  std::fill_n(output.mutable_data<uint8_t>(), output.bytes().size(), 0xFF);
  ZeroSpareChannels(result.type, result.dims, result.layout, output.mutable_data());
  STROP_RETURN_IF_ERROR(
      kernel_->bound.Run({choice().problem, inputs_, {output.mutable_data()}, scratch}));
  return MadePlain(output, result.dims, result.layout);
}

void CandidateRunner::Run(std::byte* scratch) const {
  void* output = memory_->output.mutable_data();
  // Compute() has shown that it succeeds.
  kernel_->bound.Run({choice().problem, inputs_in_place_, {&output, 1}, scratch}).IgnoreError();
}

void CandidateRunner::WarmActivations(std::byte* scratch) const {
  ReadThrough(scratch, scratch_bytes());
  ReadThrough(memory_->output.data(), memory_->output.bytes().size());
  for (size_t i = inputs_.size(); i-- > 0;) {
    const Operand& input = choice().problem.input(i);
    if (input.present && !input.constant) ReadThrough(inputs_in_place_[i], input.byte_size());
  }
}

void ReadThrough(const void* data, size_t size) {
  const auto* bytes = static_cast<const volatile char*>(data);
  ParallelFor(static_cast<int64_t>(size / kAlignment), kAlignment, [&](Region region) {
    for (int64_t line = region.begin; line < region.end; ++line) {
      [[maybe_unused]] const char byte = bytes[line * kAlignment];
    }
  });
}

}  // namespace strop
