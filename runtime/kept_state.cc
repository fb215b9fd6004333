#include "runtime/kept_state.h"

#include <algorithm>
#include <cstring>

#include "kernels/copy/layout_conversion.h"
#include "optimizer/lowering/growing_axes.h"

namespace strop {
namespace {

// A second buffer up to this size is kept even while it is not used.
constexpr size_t kSmallSpareBytes = 16 << 10;

}  // namespace

void MoveAxes(const TensorRef& source, int64_t source_axis, std::byte* target,
              int64_t target_axis) {
  if (source.byte_size() == 0) return;
  if (source.data == nullptr) {
    std::memset(target, 0, source.byte_size());
    return;
  }
  const int64_t rank = std::ssize(source.dims);
  ConvertLayout(source.type, source.dims, source.data,
                Layout::Ordered(AxisFirst(source_axis, rank)), target,
                Layout::Ordered(AxisFirst(target_axis, rank)));
}

bool KeptState::is_default() const {
  if (!is_default_ || !was_lent_ || !has_data_) return is_default_;
  const auto* bytes = static_cast<const std::byte*>(carried_.value().data);
  return std::all_of(bytes, bytes + byte_size(), [](std::byte b) { return b == std::byte{0}; });
}

void KeptState::SetDims(const Dims& dims) {
  SetDefaultDims(dims);
  given_dims_ = dims;
  is_default_ = false;
}

void KeptState::SetDefaultDims(const std::optional<Dims>& dims) {
  if (dims_ == dims) return;
  dims_ = dims;
  has_data_ = false;
  copy_ = {};
}

void KeptState::Reset() {
  is_default_ = true;
  was_lent_ = false;
  has_data_ = false;
  copy_ = {};
}

void KeptState::Store(const void* source, int64_t source_axis, int64_t first_axis) {
  std::byte* memory = carried_.NextMemory(byte_size());
  MoveAxes({type_, *dims_, source}, source_axis, memory, first_axis);
  carried_.Receive({type_, Permuted(*dims_, AxisFirst(first_axis, std::ssize(*dims_))), memory});
  carried_.Commit();
  carried_.Trim(kSmallSpareBytes);
  has_data_ = true;
  first_axis_ = first_axis;
  copy_ = {};
}

void KeptState::Assign(const void* plain) {
  Store(plain, 0, 0);
  is_default_ = false;
}

void* KeptState::Edit() {
  Arrange(0);
  was_lent_ = true;
  copy_ = {};
  return const_cast<void*>(carried_.value().data);
}

const void* KeptState::Read() const {
  if (has_data_ && first_axis_ == 0) return carried_.value().data;
  const std::lock_guard lock(mutex_);
  if (copy_.data() == nullptr) {
    Buffer plain;
    MoveAxes({type_, *dims_, has_data_ ? carried_.value().data : nullptr}, first_axis_,
             plain.Reserve(byte_size()), 0);
    copy_ = std::move(plain);
  }
  return copy_.data();
}

void KeptState::Shrink() {
  carried_.Trim(0);
  if (has_data_) Store(carried_.value().data, first_axis_, first_axis_);
  carried_.Trim(0);
  copy_ = {};
}

void KeptState::Arrange(int64_t first_axis) {
  if (has_data_ && first_axis == first_axis_) return;
  Store(has_data_ ? carried_.value().data : nullptr, first_axis_, first_axis);
}

Dims KeptState::PlainDims(const Dims& stored, int64_t first_axis) {
  Dims dims = stored;
  if (first_axis > 0) std::rotate(dims.begin(), dims.begin() + 1, dims.begin() + first_axis + 1);
  return dims;
}

void KeptState::Commit() {
  carried_.Commit();
  if (carried_.stayed()) carried_.Trim(kSmallSpareBytes);
  dims_ = PlainDims(carried_.value().dims, first_axis_);
  is_default_ = false;
  copy_ = {};
}

}  // namespace strop
