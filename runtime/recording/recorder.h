// Collects the steps of a replay, and the data that they read.
#pragma once

#include <string>
#include <vector>

#include "kernels/replay/steps.h"
#include "schema/graph/stored_plan.h"

namespace strop::replay {

class Writer final : public Coder {
 public:
  std::vector<int32_t> words;

 private:
  int64_t Word(int64_t value, int64_t least, int64_t most) final {
    Require(value >= least && value <= most);
    words.push_back(static_cast<int32_t>(value));
    return value;
  }
};

class Recorder {
 public:
  // The plan's tensors take the first `arena_bytes`.
  Recorder(int64_t input_count, uint64_t arena_bytes);

  // The steps that follow stand for this node.
  void StartNode(const std::string& name, bool flushes_subnormals);
  template <typename Step>
  void Add(Step step) {
    StepHeader{Step::kKind, flushes_subnormals_, name_}.Describe(steps_);
    step.Describe(steps_);
    ++step_count_;
  }

  // It lasts until the next node.
  Ref Temporary(uint64_t bytes);
  // A copy, in the block that all short lists share. Absent for an empty one.
  template <typename T>
  Ref List(absl::Span<const T> items) {
    return items.empty() ? Ref() : Append(items.data(), items.size() * sizeof(T), kAlignment);
  }
  // The file holds equal bytes once, so these cost nothing if the plan has them too.
  Ref Packed(const Bytes& bytes);
  // Nor do these, if they are among the model's own weights.
  Ref Original(const Constant& constant);

  // Unsupported unless the result would load on the target.
  absl::StatusOr<StoredReplay> Finish(Header header, absl::Span<const Port> ports,
                                      const Target& target) &&;

 private:
  Ref Append(const void* data, size_t size, size_t alignment);
  Ref AddData(PackedWeights data);

  const int64_t first_data_space_;
  const uint64_t planned_bytes_;
  uint64_t temporaries_end_;
  uint64_t arena_bytes_;
  Writer steps_;
  int64_t step_count_ = 0;
  Ref name_;
  bool flushes_subnormals_ = false;
  // The first holds `lists_`.
  std::vector<PackedWeights> data_;
  std::string lists_;
};

}  // namespace strop::replay
