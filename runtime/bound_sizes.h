// The first half of binding: the size of every value in a stage, from the sizes of its inputs.
#pragma once

#include <memory>
#include <vector>

#include "kernels/core/binder.h"
#include "optimizer/lowering/size_rules.h"
#include "runtime/buffer.h"
#include "schema/graph/inference.h"

namespace strop {

// Counts one session's bindings of one plan. Work is done again only if what it read has changed
// since, which also holds after a binding that gave up halfway.
using Epoch = uint64_t;

class BoundSizes {
 public:
  struct Known {
    Dims dims;
    // For a deciding input, a constant that a rule reads, or what a rule computes.
    const std::byte* contents = nullptr;
    Epoch changed = 1;
  };

  // The rules must outlive it.
  explicit BoundSizes(const SizeRules& rules);
  ~BoundSizes();

  // Whether the latest Bind saw the same sizes, and the same contents of the deciding inputs.
  bool Saw(TensorRefs inputs) const;
  // False if the inputs break an assumption of the plan, or are invalid. Compiling for them then
  // gives another plan, or the error.
  bool Bind(TensorRefs inputs);
  // Makes the next Bind work everything out again.
  void Forget();

  Epoch epoch() const { return epoch_; }
  // By index into SizeRules::values.
  const Known& operator[](int value) const { return values_[value]; }

 private:
  struct Evaluator;
  struct RuleState {
    Epoch done = 0;
    std::unique_ptr<Evaluator> evaluator;
  };

  bool SetDims(int value, const Dims& dims);
  std::byte* NewContents(int value);
  bool ReadTheSame(const SizeRule& rule, const SizeRule& twin) const;
  bool Apply(const SizeRule& rule, RuleState& state);
  bool Evaluate(const SizeRule& rule, RuleState& state);

  const SizeRules& rules_;
  Epoch epoch_ = 0;
  std::vector<Known> values_;
  // By value.
  std::vector<Buffer> contents_;
  std::vector<RuleState> states_;

  // Reused from rule to rule.
  std::vector<SizedInput> inputs_;
  std::vector<Dims> outputs_;
  Dims elements_;
  Buffer scratch_;
};

}  // namespace strop
