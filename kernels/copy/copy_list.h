#pragma once

#include "kernels/copy/strided_copy.h"
#include "kernels/core/binder.h"

namespace strop {

// Adds phases that make strided copies among a kernel's operands, in order. Small copies that
// follow each other share a phase, so the kernel must add none of its own between them.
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

  CopyList(Binder& binder, DataType type)
      : binder_(binder), element_size_(static_cast<int64_t>(SizeOf(type))) {}

  void Add(DimSpan dims, View from, View to);
  // Repeats the one element of `source`.
  void AddFill(DimSpan dims, int source, View to);

 private:
  struct Ends;
  struct SmallCopy;
  struct TiledCopy;

  Binder& binder_;
  int64_t element_size_;
  // The latest copy, if it was small.
  SmallCopy* last_ = nullptr;
};

// Lets a plan be recorded as the copies that its kernels would make.
class CopyObserver {
 public:
  virtual ~CopyObserver() = default;
  virtual void Observe(int64_t element_size, DimSpan dims, CopyList::View from,
                       CopyList::View to) = 0;
};

}  // namespace strop
