#pragma once

#include <utility>

#include "runtime/donor.h"
#include "runtime/run_context.h"

namespace strop {

// A tensor that one run of a graph hands to the next: a loop-carried value, a variable or kept
// state. The new value goes to a second buffer while the old is read, unless it is an update in
// place. So handing it on copies nothing. It must not move once it has a value.
class CarriedValue {
 public:
  // The memory stays the caller's.
  void StartAt(const TensorRef& value) {
    value_ = value;
    // A value that is updated in place stays in the buffer that it is first written to.
    if (current_.capacity() > next_.capacity()) std::swap(current_, next_);
  }
  const TensorRef& value() const { return value_; }
  bool Overlaps(const void* data, size_t size) const {
    return current_.Overlaps(data, size) || next_.Overlaps(data, size);
  }

  // One of these two comes before each run. The first is for a run that gives the next value, and
  // returns where that goes unless it is made in place.
  OutputTarget Offer(bool can_undo) {
    donor_.Offer(current_, can_undo);
    return {.buffer = &next_};
  }
  void Withhold() { donor_.Withhold(); }

  // Memory for the next value, which is then to be received.
  std::byte* NextMemory(size_t size) { return next_.Grow(size); }
  // A result may be another carried value, so all must be received before any is committed. Only
  // this step can fail.
  void Receive(const TensorRef& result) {
    received_.type = result.type;
    changes_dims_ = result.dims != value_.dims;
    if (changes_dims_) received_.dims = result.dims;
    // An update in place may have moved the memory.
    stays_ = result.donor == value_.donor && result.data != nullptr &&
             (result.donor != nullptr || result.data == value_.data);
    received_.data = stays_ ? result.data : next_.Keep(result);
  }
  void Commit() {
    donor_.Commit();
    if (!stays_) {
      std::swap(current_, next_);
      value_.donor = &donor_;
    }
    value_.type = received_.type;
    value_.data = received_.data;
    if (changes_dims_) std::swap(value_.dims, received_.dims);
  }
  // After a failed run.
  void RollBack() {
    donor_.RollBack();
    if (value_.donor == &donor_) value_.data = current_.data();
  }
  // Whether the latest value was made without the second buffer.
  bool stayed() const { return stays_; }

  // Allocates the second buffer, so that no run has to.
  void Reserve() { next_.Reserve(value_.byte_size()); }
  // Frees the second buffer if it is larger than `size`.
  void Trim(size_t size) {
    if (next_.capacity() > size) next_ = {};
  }

 private:
  TensorRef value_;
  // Its dims are set only if they differ, which is rare.
  TensorRef received_;
  bool changes_dims_ = false;
  bool stays_ = false;
  Buffer current_;
  Buffer next_;
  Donor donor_;
};

}  // namespace strop
