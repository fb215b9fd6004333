// The first half of binding: the size of every value in a stage, from the sizes of its inputs.
#pragma once

#include <memory>
#include <vector>

#include "kernels/core/binder.h"
#include "optimizer/lowering/size_rules.h"
#include "runtime/buffer.h"
#include "runtime/watch_lists.h"
#include "schema/graph/inference.h"

namespace strop {

class BoundSizes {
 public:
  struct Known {
    Dims dims;
    // For a deciding input, a constant that a rule reads, or what a rule computes.
    const std::byte* contents = nullptr;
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
  // Whether two values have the same sizes and, if those are known, contents.
  bool AreSame(int a, int b) const;
  // By the same index: when the sizes or contents last changed.
  absl::Span<const Epoch> changes() const { return changes_; }

 private:
  struct Evaluator;

  bool SetDims(int value, const Dims& dims);
  std::byte* NewContents(int value);
  bool ReadTheSame(const SizeRule& rule, const SizeRule& twin) const;
  bool Apply(size_t index);
  bool Evaluate(const SizeRule& rule, std::unique_ptr<Evaluator>& evaluator);

  const SizeRules& rules_;
  Epoch epoch_ = 0;
  std::vector<Known> values_;
  // By value.
  std::vector<Buffer> contents_;
  std::vector<Epoch> changes_;
  // By rule.
  WatchLists watches_;
  std::vector<std::unique_ptr<Evaluator>> evaluators_;

  // Reused from rule to rule.
  std::vector<SizedInput> inputs_;
  std::vector<Dims> outputs_;
  Dims elements_;
  Buffer scratch_;
};

}  // namespace strop
