#include "optimizer/tuning/trial.h"

#include <algorithm>

#include "kernels/core/layout_conversion.h"
#include "kernels/core/parallel.h"
#include "kernels/core/weight_cache.h"

namespace strop {

TrialMemory::TrialMemory(const Problem& problem, const std::vector<Tensor>& plain_inputs)
    : inputs(plain_inputs),
      output(Tensor::Zeros(problem.output().type,
                           problem.output().layout.PhysicalDims(problem.output().dims))) {
  for (size_t i = 0; i < inputs.size(); ++i) {
    inputs[i] = LaidOut(inputs[i], problem.input(i).layout);
  }
}

absl::StatusOr<Trial> Trial::Prepare(Choice choice, std::shared_ptr<TrialMemory> memory) {
  Trial trial;
  // Weights that two trials shared would be warm for the second.
  WeightCache weights;
  STROP_ASSIGN_OR_RETURN(trial.kernel_, choice.kernel->Prepare(choice.problem, weights));
  if (trial.kernel_.new_state) trial.state_ = trial.kernel_.new_state();
  for (size_t i = 0; i < memory->inputs.size(); ++i) {
    const Bytes& bytes = memory->inputs[i].bytes();
    if (!choice.problem.has_input(i) || trial.kernel_.Packs(i)) {
      trial.inputs_.push_back(nullptr);
    } else if (choice.problem.input(i).constant) {
      trial.constants_.push_back(Bytes::CopyOf(bytes.data(), bytes.size()));
      trial.inputs_.push_back(trial.constants_.back().data());
    } else {
      trial.inputs_.push_back(bytes.data());
    }
  }
  trial.inputs_in_place_ = trial.inputs_;
  if (const int input = trial.kernel_.in_place_input;
      input >= 0 && choice.problem.has_input(input) &&
      choice.problem.input(input).byte_size() == choice.problem.output().byte_size()) {
    trial.inputs_in_place_[input] = memory->output.data();
  }
  trial.choice_ = std::move(choice);
  trial.memory_ = std::move(memory);
  return trial;
}

absl::StatusOr<Tensor> Trial::Compute(std::byte* scratch) const {
  const Operand& result = choice_.problem.output();
  Tensor& output = memory_->output;
  // What another trial left must not pass for this one's work. As floats these bytes are NaN.
  std::fill_n(output.mutable_data<uint8_t>(), output.bytes().size(), 0xFF);
  ZeroSpareChannels(result.type, result.dims, result.layout, output.mutable_data());
  STROP_RETURN_IF_ERROR(
      kernel_.run({choice_.problem, inputs_, {output.mutable_data()}, scratch, state_.get()}));
  return MadePlain(output, result.dims, result.layout);
}

void Trial::Run(std::byte* scratch) const {
  void* output = memory_->output.mutable_data();
  // Compute() has shown that it succeeds.
  kernel_.run({choice_.problem, inputs_in_place_, {&output, 1}, scratch, state_.get()})
      .IgnoreError();
}

void Trial::WarmActivations(std::byte* scratch) const {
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
