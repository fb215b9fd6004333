// A replay is a list of 32-bit words. Each record has one `Describe`, which both writes and reads
// it, and gives the range of every number.
#pragma once

#include <bit>
#include <cstdint>
#include <limits>

#include "schema/tensor/dims.h"

namespace strop::replay {

inline constexpr int64_t kLargestWord = std::numeric_limits<int32_t>::max();

class Coder {
 public:
  // Whether all numbers so far were in range. One that is not is read as the least that is.
  bool ok() const { return ok_; }
  bool Require(bool condition) { return ok_ = ok_ && condition; }

  template <typename T>
  void Int(T& value, int64_t least, int64_t most) {
    value = static_cast<T>(Word(static_cast<int64_t>(value), least, most));
  }
  void Size(int64_t& value) { Int(value, 1, kLargestWord); }
  void Count(int64_t& value) { Int(value, 0, kLargestWord); }
  void Signed(int64_t& value) { Int(value, -kLargestWord, kLargestWord); }
  void Flag(bool& value) { Int(value, 0, 1); }
  template <typename Enum>
  void OneOf(Enum& value, Enum last) {
    Int(value, 0, static_cast<int64_t>(last));
  }
  // Any float or uint32.
  template <typename T>
  void Bits(T& value) {
    value = std::bit_cast<T>(
        static_cast<int32_t>(Word(std::bit_cast<int32_t>(value), -kLargestWord - 1, kLargestWord)));
  }
  void Type(DataType& type, TypeSet allowed = kAllTypes) {
    OneOf(type, DataType::kBF16);
    if (!Require(allowed.Contains(type))) type = DataType::kU8;
  }
  // Only its length.
  template <typename T, size_t kCapacity>
  void Length(FixedVector<T, kCapacity>& list, int64_t least = 0) {
    list.resize(Word(std::ssize(list), least, kCapacity));
  }

 protected:
  ~Coder() = default;
  // Writes `value` or reads another, and returns it.
  virtual int64_t Word(int64_t value, int64_t least, int64_t most) = 0;

 private:
  bool ok_ = true;
};

class Reader : public Coder {
 public:
  explicit Reader(absl::Span<const int32_t> words) : rest_(words) {}
  absl::Span<const int32_t> rest() const { return rest_; }

 private:
  int64_t Word(int64_t /*value*/, int64_t least, int64_t most) final {
    if (!Require(!rest_.empty() && rest_.front() >= least && rest_.front() <= most)) return least;
    const int32_t word = rest_.front();
    rest_.remove_prefix(1);
    return word;
  }

  absl::Span<const int32_t> rest_;
};

}  // namespace strop::replay
