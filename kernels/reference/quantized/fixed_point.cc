#include "kernels/reference/quantized/fixed_point.h"

#include <array>
#include <cmath>
#include <mutex>

#include "schema/ops/quantized/lstm_cell.h"

namespace strop::fixed_point {
namespace {

// Unless a comment says otherwise, numbers here are Q0.15: steps of 2^-15.
constexpr int kFractionBits = QuantizedLstmCell::kBits;
constexpr int64_t kWhole = 1 << kFractionBits;
constexpr int64_t kAlmostWhole = kWhole - 1;

// Fixed-point multiplication. The result has as many integer bits as both factors together. They
// are never both -1, so it fits. In 16 bits the loops over a table are vectorized.
int16_t Times(int64_t a, int64_t b) {
  const int32_t product = static_cast<int16_t>(a) * static_cast<int16_t>(b);
  return static_cast<int16_t>((product + (1 << (kFractionBits - 1))) >> kFractionBits);
}

// For x from -1/4 up to 0, by Taylor's series around -1/8.
int64_t ExpOfSmall(int64_t x) {
  constexpr int64_t kAtCentre = 28918;
  constexpr int64_t kThird = 10923;
  const int64_t d = x + kWhole / 8;
  const int64_t square = Times(d, d);
  const int64_t higher = ShiftTiesAway(Times(square, square), 2) + Times(square, d);
  const int64_t series = d + ShiftTiesAway(Times(higher, kThird) + square, 1);
  return Saturate(kAtCentre + Times(kAtCentre, series));
}

// exp(-x) for each x from 1 to kWhole, with `integer_bits` before the point: up to a quarter by the
// series, times a factor for each bit of the number of whole quarters, from the lowest on.
std::vector<int16_t> ExpOfMinusTable(int integer_bits) {
  // exp(-1/4), exp(-1/2), exp(-1) and so on. All later ones round to 0.
  constexpr std::array<int64_t, 6> kFactors = {25520, 19875, 12055, 4435, 600, 11};
  std::vector<int16_t> table(kWhole + 1);
  int16_t* const from_one = table.data() + 1;
  int64_t known = (kWhole / 4) >> integer_bits;
  for (int64_t x = 1; x <= known; ++x)
    table[x] = static_cast<int16_t>(ExpOfSmall(-x << integer_bits));
  for (const int64_t factor : kFactors) {
    if (known == kWhole) break;
    for (int64_t i = 0; i < known; ++i) from_one[known + i] = Times(from_one[i], factor);
    known *= 2;
  }
  return table;
}

// 2 / (1 + x), with two bits before the point, by three of Newton's steps from a straight line.
int16_t TwoOverOnePlus(int16_t x) {
  // 48/17 and -32/17, whose largest error is the least of any line's.
  constexpr int kIntercept = 23130;
  constexpr int kSlope = -15420;
  const auto half = static_cast<int16_t>((x + int{kWhole}) >> 1);
  const auto refined = [half](int16_t guess) {
    return static_cast<int16_t>(guess + 4 * Times(guess, int{kWhole} / 4 - Times(half, guess)));
  };
  return refined(refined(refined(static_cast<int16_t>(kIntercept + Times(half, kSlope)))));
}

// `factor` halves of sigmoid(x), less `offset`, for each x from 0 to kWhole.
std::vector<int16_t> LogisticTable(int integer_bits, int factor, int offset) {
  std::vector<int16_t> table = ExpOfMinusTable(integer_bits);
  for (int16_t& x : table) {
    x = static_cast<int16_t>(std::min(factor * TwoOverOnePlus(x) - offset, int{kAlmostWhole}));
  }
  table[0] = static_cast<int16_t>(factor * kWhole / 4 - offset);
  return table;
}

}  // namespace

Multiplier::Multiplier(float real) {
  int exponent = 0;
  const double fraction = std::frexp(real, &exponent);
  if (exponent < -kBits) return;
  fraction_ = static_cast<int64_t>(std::ldexp(fraction, kBits));
  left_ = std::max(exponent, 0);
  right_ = std::max(-exponent, 0);
}

const ActivationTable& ActivationTable::Sigmoid() {
  static const ActivationTable& table =
      *new ActivationTable(LogisticTable(QuantizedLstmCell::kGateIntegerBits, 2, 0), kAlmostWhole);
  return table;
}

const ActivationTable& ActivationTable::Tanh(int integer_bits) {
  constexpr int kFormats = QuantizedLstmCell::kMostIntegerBits + 1;
  static std::array<std::once_flag, kFormats> made;
  static std::array<const ActivationTable*, kFormats> tables;
  std::call_once(made[integer_bits], [&] {
    // Reading x with one more bit before the point doubles it.
    tables[integer_bits] = new ActivationTable(LogisticTable(integer_bits + 1, 4, kWhole), 0);
  });
  return *tables[integer_bits];
}

}  // namespace strop::fixed_point
