#pragma once

#include <algorithm>
#include <array>
#include <cstddef>
#include <initializer_list>

#include "absl/types/span.h"

namespace strop {

// A list of at most kCapacity items that is plain data: it can be copied as bytes, and owns no
// memory. The caller keeps within the capacity.
template <typename T, size_t kCapacity>
class FixedVector {
 public:
  using value_type = T;

  FixedVector() = default;
  FixedVector(std::initializer_list<T> items) : FixedVector(absl::Span<const T>(items)) {}
  explicit FixedVector(absl::Span<const T> items) : size_(items.size()) {
    std::ranges::copy(items, items_.begin());
  }
  FixedVector(size_t size, const T& item) { resize(size, item); }

  size_t size() const { return size_; }
  bool empty() const { return size_ == 0; }
  T* data() { return items_.data(); }
  const T* data() const { return items_.data(); }
  T* begin() { return data(); }
  const T* begin() const { return data(); }
  T* end() { return data() + size_; }
  const T* end() const { return data() + size_; }
  T& operator[](size_t index) { return items_[index]; }
  const T& operator[](size_t index) const { return items_[index]; }
  T& front() { return items_[0]; }
  const T& front() const { return items_[0]; }
  T& back() { return items_[size_ - 1]; }
  const T& back() const { return items_[size_ - 1]; }

  void push_back(const T& item) { items_[size_++] = item; }
  void pop_back() { --size_; }
  void resize(size_t size, const T& item = T()) {
    while (size_ < size) push_back(item);
    size_ = size;
  }
  void insert(const T* place, T item) {
    T* at = begin() + (place - begin());
    std::copy_backward(at, end(), end() + 1);
    *at = item;
    ++size_;
  }
  void erase(const T* place) {
    T* at = begin() + (place - begin());
    std::copy(at + 1, end(), at);
    --size_;
  }

 private:
  size_t size_ = 0;
  std::array<T, kCapacity> items_;
};

}  // namespace strop
