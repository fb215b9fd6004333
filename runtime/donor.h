// Buffer donation: the owner of a tensor lets the step that reads it last update it in place.
#pragma once

#include "kernels/core/undo_log.h"
#include "runtime/buffer.h"

namespace strop {

// The memory of a tensor whose old contents its owner does not need once the run has succeeded.
// Every TensorRef that points into that memory names the donor.
class Donor {
 public:
  // The memory is `buffer`'s, and may move to grow.
  void Offer(Buffer& buffer, bool can_undo) {
    Offer(buffer.data(), buffer.capacity(), can_undo);
    buffer_ = &buffer;
  }
  void Offer(std::byte* data, size_t capacity, bool can_undo) {
    data_ = data;
    capacity_ = capacity;
    buffer_ = nullptr;
    can_undo_ = can_undo;
    pending_reads_ = 0;
    undo_.SetStart(data);
  }
  // The owner counts as a reader that comes last.
  void Withhold() { pending_reads_ = 1; }

  // Counts the stages, control steps and outputs that have yet to read the tensor.
  void AddReads(int count) { pending_reads_ += count; }
  bool has_one_reader() const { return pending_reads_ == 1; }

  // Memory of `size` bytes that starts with the tensor's `used` ones. Null if there is no room.
  std::byte* Take(size_t used, size_t size) {
    if (buffer_ != nullptr) {
      data_ = buffer_->Extend(size, used);
      undo_.SetStart(data_);
      return data_;
    }
    return size <= capacity_ ? data_ : nullptr;
  }
  // Where an update saves the bytes that it overwrites; null if nobody wants them back.
  UndoLog* undo() { return can_undo_ ? &undo_ : nullptr; }

  // One of the two ends a run.
  void Commit() { undo_.Clear(); }
  void RollBack() { undo_.Undo(); }

 private:
  std::byte* data_ = nullptr;
  size_t capacity_ = 0;
  Buffer* buffer_ = nullptr;
  int pending_reads_ = 0;
  bool can_undo_ = false;
  UndoLog undo_;
};

}  // namespace strop
