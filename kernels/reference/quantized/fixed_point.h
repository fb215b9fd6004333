// Fixed-point arithmetic that gives the very bits of LiteRT's integer LSTM.
#pragma once

#include <algorithm>
#include <cstdint>
#include <limits>
#include <utility>
#include <vector>

namespace strop::fixed_point {

template <typename Narrow = int16_t>
int64_t Saturate(int64_t x) {
  return std::clamp<int64_t>(x, std::numeric_limits<Narrow>::min(),
                             std::numeric_limits<Narrow>::max());
}

// x / 2^bits, with ties rounded up, or away from zero.
inline int64_t ShiftTiesUp(int64_t x, int bits) { return (x + (int64_t{1} << bits) / 2) >> bits; }
inline int64_t ShiftTiesAway(int64_t x, int bits) {
  // A negative tie goes down if it is first made a little smaller. Signs are random, so a branch on
  // them would be mispredicted.
  return ShiftTiesUp(x - static_cast<int64_t>(x < 0 && bits > 0), bits);
}

// Multiplies an int32 by a real number from 0 to 2^30, rounding twice.
class Multiplier {
 public:
  explicit Multiplier(float real);

  int64_t operator()(int64_t x) const {
    return ShiftTiesAway(ShiftTiesUp(Saturate<int32_t>(x << left_) * fraction_, kBits), right_);
  }

 private:
  static constexpr int kBits = 31;

  int64_t fraction_ = 0;
  int left_ = 0;
  int right_ = 0;
};

// Sigmoid or tanh as a look-up table, from an int16 with a few integer bits to Q0.15. The table is
// made on first use, and lasts as long as the process.
class ActivationTable {
 public:
  // Takes Q3.12.
  static const ActivationTable& Sigmoid();
  // Takes up to six integer bits.
  static const ActivationTable& Tanh(int integer_bits);

  int64_t operator()(int64_t x) const { return x < 0 ? mirror_ - values_[-x] : values_[x]; }

 private:
  ActivationTable(std::vector<int16_t> values, int64_t mirror)
      : values_(std::move(values)), mirror_(mirror) {}

  std::vector<int16_t> values_;
  // f(x) + f(-x).
  int64_t mirror_;
};

}  // namespace strop::fixed_point
