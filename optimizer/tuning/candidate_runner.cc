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
                                                         std::shared_ptr<OperandBuffers> memory) {
  CandidateRunner runner;
  // A cache of its own: packed weights shared with another candidate would already be warm.
  WeightCache weights;
  STROP_ASSIGN_OR_RETURN(runner.kernel_, choice.kernel->Prepare(choice.problem, weights));
  if (runner.kernel_.new_state) runner.state_ = runner.kernel_.new_state();
  for (size_t i = 0; i < memory->inputs.size(); ++i) {
    const Bytes& bytes = memory->inputs[i].bytes();
    if (!choice.problem.has_input(i) || runner.kernel_.Packs(i)) {
      runner.inputs_.push_back(nullptr);
    } else if (choice.problem.input(i).constant) {
      runner.constants_.push_back(Bytes::CopyOf(bytes.data(), bytes.size()));
      runner.inputs_.push_back(runner.constants_.back().data());
    } else {
      runner.inputs_.push_back(bytes.data());
    }
  }
  runner.inputs_in_place_ = runner.inputs_;
  if (const int input = runner.kernel_.in_place_input;
      input >= 0 && choice.problem.has_input(input) &&
      choice.problem.input(input).byte_size() == choice.problem.output().byte_size()) {
    runner.inputs_in_place_[input] = memory->output.data();
  }
  runner.choice_ = std::move(choice);
  runner.memory_ = std::move(memory);
  return runner;
}

absl::StatusOr<Tensor> CandidateRunner::Compute(std::byte* scratch) const {
  const Operand& result = choice_.problem.output();
  Tensor& output = memory_->output;
  // Poison the shared output, so that another candidate's result cannot pass for this one's. As
  // floats these bytes are NaN.
  std::fill_n(output.mutable_data<uint8_t>(), output.bytes().size(), 0xFF);
  ZeroSpareChannels(result.type, result.dims, result.layout, output.mutable_data());
  STROP_RETURN_IF_ERROR(
      kernel_.run({choice_.problem, inputs_, {output.mutable_data()}, scratch, state_.get()}));
  return MadePlain(output, result.dims, result.layout);
}

void CandidateRunner::Run(std::byte* scratch) const {
  void* output = memory_->output.mutable_data();
  // Compute() has shown that it succeeds.
  kernel_.run({choice_.problem, inputs_in_place_, {&output, 1}, scratch, state_.get()})
      .IgnoreError();
}

void CandidateRunner::WarmActivations(std::byte* scratch) const {
  ReadThrough(scratch, kernel_.scratch_bytes);
  ReadThrough(memory_->output.data(), memory_->output.bytes().size());
  for (size_t i = inputs_.size(); i-- > 0;) {
    const Operand& input = choice_.problem.input(i);
    if (input.present && !input.constant) ReadThrough(inputs_in_place_[i], input.byte_size());
  }
}

void ReadThrough(const void* data, size_t size) {
  const auto* bytes = static_cast<const volatile char*>(data);
  ParallelFor(static_cast<int64_t>(size / kAlignment), kAlignment, [&](Share share) {
    for (int64_t line = share.begin; line < share.end; ++line) {
      [[maybe_unused]] const char byte = bytes[line * kAlignment];
    }
  });
}

}  // namespace strop
