#pragma once

#include <cstddef>
#include <memory>
#include <string>
#include <vector>

#include "apps/drop_in/litert/interpreter/description.h"
#include "apps/drop_in/litert/interpreter/shape.h"
#include "apps/drop_in/litert/interpreter/types.h"

namespace strop::litert {

// An input or output, with its memory. It keeps the fields that C clients read up to date.
class Tensor : public TfLiteTensor {
 public:
  // LiteRT's alignment, which is also a cache line.
  static constexpr size_t kAlignment = 64;

  // `def` must outlive it.
  Tensor(const TensorDef& def, bool is_input);
  Tensor(const Tensor&) = delete;
  Tensor& operator=(const Tensor&) = delete;

  const TensorDef& def() const { return def_; }
  bool is_input() const { return is_input_; }
  ShapeSpan shape() const { return shape_; }

  // A port holds complex numbers as pairs on a last axis. These two convert.
  Shape PortShape() const;
  void ResizeToPort(ShapeSpan port_shape);

  // A change leaves it without data until Allocate().
  void Resize(ShapeSpan shape);
  // Gives it zeros, unless it has data. The address changes only if it has outgrown its memory.
  void Allocate();
  // From now on its data is in the caller's memory, which Allocate() checks for size.
  void UseMemory(void* memory, size_t capacity);
  // For a variable tensor, puts back its first value.
  void ResetIfVariable();

  // Copies `bytes` bytes into it.
  void Write(const void* source);
  // Fails unless `data` holds its value.
  void CheckReadable() const {
    if (!has_data_ || is_outdated_) FailToRead();
  }
  // Its own memory. It cannot change its shape while a copy of the result lives.
  std::shared_ptr<std::byte> Lend() const;

  // After a run. LiteRT changes an input that is a variable in place, and Strop does not.
  void NoteRun() { is_outdated_ = is_input_ && is_variable; }
  void NoteWrite() { is_outdated_ = false; }
  bool is_outdated() const { return is_outdated_; }

 private:
  [[noreturn]] void FailToRead() const;
  void SetShape(ShapeSpan shape);
  std::string Label() const;

  const TensorDef& def_;
  bool is_input_;
  Shape shape_;
  bool has_data_ = false;
  bool is_outdated_ = false;
  std::shared_ptr<std::byte> memory_;
  // Of its own memory or, if it is custom, of the caller's.
  size_t capacity_ = 0;
  // What the C fields point to. Each list starts with its length.
  std::vector<int> dims_list_;
  std::vector<int> signature_list_;
  std::vector<int> scale_list_;
  std::vector<int> zero_point_list_;
  TfLiteAffineQuantization affine_ = {};
};

}  // namespace strop::litert
