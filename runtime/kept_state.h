#pragma once

#include <mutex>
#include <optional>

#include "runtime/carried_value.h"

namespace strop {

// Copies a tensor that is stored with one axis outermost to `target`, with another. Null data
// stands for zeros.
void MoveAxes(const TensorRef& source, int64_t source_axis, std::byte* target, int64_t target_axis);

// An output that a session keeps as an input of its next run. Callers see it in the plain layout,
// and runs with one of its axes outermost: see optimizer/lowering/growing_axes.h.
class KeptState {
 public:
  explicit KeptState(DataType type) : type_(type) {}

  DataType type() const { return type_; }
  // In the model's own order of axes.
  const std::optional<Dims>& dims() const { return dims_; }
  // The sizes that the app gave last, which outlast a reset.
  const std::optional<Dims>& given_dims() const { return given_dims_; }
  // Whether it is a first value that nobody has chosen, whose sizes may follow other inputs'.
  bool is_default() const;

  // Both make it zeros, unless it has these sizes already.
  void SetDims(const Dims& dims);
  void SetDefaultDims(const std::optional<Dims>& dims);
  // Makes it a default again.
  void Reset();

  bool Overlaps(const void* data, size_t size) const {
    return carried_.Overlaps(data, size) || copy_.Overlaps(data, size);
  }

  // The rest requires dims().
  void Assign(const void* plain);
  // Memory that the caller may read and write until the next call that is not const.
  void* Edit();
  // The same only to read. Thread-safe.
  const void* Read() const;
  // Gives back the room to spare.
  void Shrink();

  // Readies it for a run that wants this axis outermost.
  void Arrange(int64_t first_axis);
  CarriedValue& carried() { return carried_; }
  // The sizes of a result of such a run, in the model's own order.
  static Dims PlainDims(const Dims& stored, int64_t first_axis);
  // Ends a run whose result carried() has received.
  void Commit();

 private:
  // Replaces the value by `source`, or by zeros if that is null.
  void Store(const void* source, int64_t source_axis, int64_t first_axis);
  size_t byte_size() const { return ElementCount(*dims_) * SizeOf(type_); }

  const DataType type_;
  std::optional<Dims> dims_;
  std::optional<Dims> given_dims_;
  bool is_default_ = true;
  // Whether the caller could have written to it since it became a default.
  bool was_lent_ = false;
  // If not it stands for zeros, which are written only once they are needed.
  bool has_data_ = false;
  int64_t first_axis_ = 0;
  CarriedValue carried_;

  // What Read() gives if the data is not in the plain layout.
  mutable std::mutex mutex_;
  mutable Buffer copy_;
};

}  // namespace strop
