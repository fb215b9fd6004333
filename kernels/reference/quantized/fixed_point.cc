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

// Fixed-point multiplication. The result has as many integer bits as both factors together.
int64_t Times(int64_t a, int64_t b) { return Saturate(ShiftTiesUp(a * b, kFractionBits)); }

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

// exp(-x) for a positive x with `integer_bits` before the point: up to a quarter by the series,
// times a factor for each bit of the number of whole quarters.
int64_t ExpOfMinus(int64_t x, int integer_bits) {
  // exp(-1/4), exp(-1/2), exp(-1) and so on. All later ones round to 0.
  constexpr std::array<int64_t, 6> kFactors = {25520, 19875, 12055, 4435, 600, 11};
  const int64_t quarter = (kWhole / 4) >> integer_bits;
  int64_t quarters = (x - 1) / quarter;
  int64_t result = ExpOfSmall((quarters * quarter - x) << integer_bits);
  for (const int64_t factor : kFactors) {
    if (quarters % 2 != 0) result = Times(result, factor);
    quarters /= 2;
  }
  return quarters == 0 ? result : 0;
}

// 2 / (1 + x), with two bits before the point, by three of Newton's steps from a straight line.
int64_t TwoOverOnePlus(int64_t x) {
  // 48/17 and -32/17, whose largest error is the least of any line's.
  constexpr int64_t kIntercept = 23130;
  constexpr int64_t kSlope = -15420;
  const int64_t half = ShiftTiesUp(x + kAlmostWhole, 1);
  int64_t guess = kIntercept + Times(half, kSlope);
  for (int step = 0; step < 3; ++step) guess += 4 * Times(guess, kWhole / 4 - Times(half, guess));
  return guess;
}

int64_t SigmoidOfMagnitude(int64_t x, int integer_bits) {
  return x == 0 ? kWhole / 2 : Saturate(2 * TwoOverOnePlus(ExpOfMinus(x, integer_bits)));
}

// Reading x with one more bit before the point doubles it.
int64_t TanhOfMagnitude(int64_t x, int integer_bits) {
  return x == 0 ? 0 : Saturate(4 * TwoOverOnePlus(ExpOfMinus(x, integer_bits + 1)) - kWhole);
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

ActivationTable::ActivationTable(int64_t (*of_magnitude)(int64_t, int), int integer_bits,
                                 int64_t mirror)
    : values_(kWhole + 1), mirror_(mirror) {
  for (int64_t x = 0; x <= kWhole; ++x) {
    values_[x] = static_cast<int16_t>(of_magnitude(x, integer_bits));
  }
}

const ActivationTable& ActivationTable::Sigmoid() {
  static const ActivationTable& table =
      *new ActivationTable(SigmoidOfMagnitude, QuantizedLstmCell::kGateIntegerBits, kAlmostWhole);
  return table;
}

const ActivationTable& ActivationTable::Tanh(int integer_bits) {
  constexpr int kFormats = QuantizedLstmCell::kMostIntegerBits + 1;
  static std::array<std::once_flag, kFormats> made;
  static std::array<const ActivationTable*, kFormats> tables;
  std::call_once(made[integer_bits], [&] {
    tables[integer_bits] = new ActivationTable(TanhOfMagnitude, integer_bits, 0);
  });
  return *tables[integer_bits];
}

}  // namespace strop::fixed_point
