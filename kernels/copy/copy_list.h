#pragma once

#include <vector>

#include "kernels/copy/strided_copy.h"
#include "kernels/core/kernel.h"

namespace strop {

// Strided copies among a kernel's operands, worked out once and run in order.
class CopyList {
 public:
  // A strided array within an operand, in elements.
  struct View {
    int operand = 0;
    int64_t offset = 0;
    DimSpan strides;
  };
  // Values of View::operand for a source that is not an input: a single zero, or what has been
  // written to output 0 so far.
  static constexpr int kZero = -1;
  static constexpr int kFirstOutput = -2;

  explicit CopyList(DataType type) : element_size_(static_cast<int64_t>(SizeOf(type))) {}

  void Add(DimSpan dims, View from, View to);
  // Repeats the one element of `source`.
  void AddFill(DimSpan dims, int source, View to);

  void Run(absl::Span<const void* const> inputs, absl::Span<void* const> outputs) const;
  Kernel ToKernel() &&;

 private:
  struct Entry {
    int source;
    int target;
    // In bytes.
    int64_t source_offset;
    int64_t target_offset;
    StridedCopy copy;
  };

  int64_t element_size_;
  std::vector<Entry> entries_;
};

}  // namespace strop
