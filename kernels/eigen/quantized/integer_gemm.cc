#include "kernels/eigen/quantized/integer_gemm.h"

#include <array>
#include <cstring>

#include "kernels/eigen/quantized/int16_pairs.h"

namespace strop {
namespace {

static_assert(PaddedColumns(1) == kInt16Lanes && kIntegerBlockDepth % 2 == 0);

// Their sums take 8 of the 16 vector registers that SSE2 and ARMv7 have.
constexpr int kRowsAtOnce = 4;

// One vector of columns of a block, less their zero points, in pairs of rows. Widening the weights
// on every run costs about as much as two more rows of the input, and halves their memory.
class WidenedPanel {
 public:
  [[gnu::noinline]] WidenedPanel(const WeightBlock& block, int column)
      : size_((block.depth + 1) / 2) {
    const uint8_t* row = block.numbers + column;
    ptrdiff_t stride = block.row_stride;
    // A whole vector of the last columns could reach past the end of the weights.
    std::array<uint8_t, size_t{kIntegerBlockDepth} * kInt16Lanes> last_columns;
    if (const int columns = block.columns - column; columns < kInt16Lanes) {
      std::memset(last_columns.data(), 0, static_cast<size_t>(block.depth) * kInt16Lanes);
      for (ptrdiff_t k = 0; k < block.depth; ++k) {
        std::memcpy(&last_columns[k * kInt16Lanes], row + k * stride, columns);
      }
      row = last_columns.data();
      stride = kInt16Lanes;
    }
    // Flipping the sign bit adds 128 to weights and zero points alike.
    const Int16x8 flip = block.is_signed ? Int16x8{} + 0x80 : Int16x8{};
    const Int16x8 zero_points = WidenBytes(block.zero_points + column) ^ flip;
    const auto centred = [&](const uint8_t* at) { return (WidenBytes(at) ^ flip) - zero_points; };
    const ptrdiff_t whole = block.depth / 2;
    for (ptrdiff_t i = 0; i < whole; ++i) {
      pairs_[i] = PairOf(centred(row + 2 * i * stride), centred(row + (2 * i + 1) * stride));
    }
    if (whole < size_) pairs_[whole] = PairOf(centred(row + 2 * whole * stride), Int16x8{});
  }

  ptrdiff_t size() const { return size_; }
  const Int16Pair& operator[](ptrdiff_t index) const { return pairs_[index]; }

 private:
  ptrdiff_t size_;
  std::array<Int16Pair, kIntegerBlockDepth / 2> pairs_;
};

template <int kRows>
void MultiplyByPanel(const IndirectRows& rows, ptrdiff_t first, const WidenedPanel& panel,
                     int32_t* sums, ptrdiff_t stride) {
  std::array<const int16_t*, kRows> x;
  std::array<LaneSums, kRows> totals;
#pragma GCC unroll 4
  for (int r = 0; r < kRows; ++r) {
    x[r] = rows.numbers + rows.offsets[(first + r) * rows.offsets_per_row];
    totals[r] = LoadSums(sums + (first + r) * stride);
  }
  for (ptrdiff_t i = 0; i < panel.size(); ++i) {
#pragma GCC unroll 4
    for (int r = 0; r < kRows; ++r) MultiplyAdd(BroadcastPair(x[r] + 2 * i), panel[i], totals[r]);
  }
#pragma GCC unroll 4
  for (int r = 0; r < kRows; ++r) StoreSums(totals[r], sums + (first + r) * stride);
}

}  // namespace

void AddIntegerProducts(IndirectRows rows, const WeightBlock& weights, int32_t* sums) {
  const int stride = PaddedColumns(weights.columns);
  for (int column = 0; column < stride; column += kInt16Lanes) {
    const WidenedPanel panel(weights, column);
    ptrdiff_t row = 0;
    for (; row + kRowsAtOnce <= rows.count; row += kRowsAtOnce) {
      MultiplyByPanel<kRowsAtOnce>(rows, row, panel, sums + column, stride);
    }
    for (; row < rows.count; ++row) MultiplyByPanel<1>(rows, row, panel, sums + column, stride);
  }
}

void AddDepthwiseProducts(IndirectRows rows, const WeightBlock& weights, int32_t* sums) {
  const int stride = PaddedColumns(weights.columns);
  for (int column = 0; column < stride; column += kInt16Lanes) {
    const WidenedPanel panel(weights, column);
    const int16_t* x = rows.numbers + column;
    for (ptrdiff_t row = 0; row < rows.count; ++row) {
      const ptrdiff_t* taps = rows.offsets + row * rows.offsets_per_row;
      LaneSums totals = LoadSums(sums + row * stride + column);
      for (ptrdiff_t i = 0; i < panel.size(); ++i) {
        const Int16Pair inputs =
            PairOf(LoadVector<Int16x8>(x + taps[2 * i]), LoadVector<Int16x8>(x + taps[2 * i + 1]));
        MultiplyAdd(inputs, panel[i], totals);
      }
      StoreSums(totals, sums + row * stride + column);
    }
  }
}

}  // namespace strop
