// The exact sums of a quantized convolution or matrix product, in two phases:
//
//   Centre    writes the input, less its zero point, to scratch memory as int16
//   Multiply  sums its products with the weights, a tile of the output at a time
//
// The operator says how to centre its input, and what becomes of a tile's sums. There is no im2col:
// a table says where each tap of each row of a tile lies, and each tap is one small GEMM.
#pragma once

#include "absl/functional/function_ref.h"

#include "kernels/core/binder.h"
#include "kernels/eigen/convolution_shape.h"
#include "kernels/eigen/epilogue.h"
#include "kernels/eigen/quantized/integer_gemm.h"
#include "kernels/eigen/tap_major_weights.h"
#include "schema/ops/matrix.h"

namespace strop {

// A tile's int32 sums take 16 KB, half of a small L1 cache.
inline constexpr int kSumTileSide = 64;

struct SumTile {
  OutputTile output;
  // Of its first column.
  int64_t channel;
  // The input's image, or for a matrix product the input's row that the tile's first row reads.
  int64_t item;
  // Rows of PaddedColumns. An input of 16 bits has the wide ones instead.
  const int32_t* sums = nullptr;
  const int64_t* wide_sums = nullptr;
};

// Copies the tile's part of an input that has one element, or one for each channel. The rest of
// the row, and all of it for an omitted input, is 0.
template <typename T>
std::array<T, kSumTileSide> OfTileColumns(const T* values, int64_t count, const SumTile& tile) {
  std::array<T, kSumTileSide> row{};
  if (values == nullptr) return row;
  if (count == 1) {
    row.fill(*values);
  } else {
    std::copy_n(values + tile.channel, tile.output.columns, row.begin());
  }
  return row;
}

template <typename T>
std::array<T, kSumTileSide> OfTileColumns(const KernelCall& call, int input, const SumTile& tile) {
  return OfTileColumns(call.In<T>(input), call.has_input(input) ? call.input(input).count() : 0,
                       tile);
}

// A matrix product counts as a pointwise convolution, with an image for each matrix.
struct SumShape : ConvolutionShape {
  explicit SumShape(const Problem& problem);

  int64_t row_tiles() const { return images * pixels_out / line * step * pieces; }
  int64_t column_tiles() const { return channels_out / columns * across; }

  bool is_transposed;
  // Whether the lanes of a vector take channels of the input, in place of a GEMM for each group.
  bool is_depthwise;
  // A tile's rows are every `step`th pixel of a `line` of pixels, which gives `pieces` tiles for
  // each remainder. In a transposed convolution, those are the pixels that the same taps reach.
  int64_t line;
  int64_t step = 1;
  int64_t pieces;
  // Each run of this many channels is cut into `across` tiles.
  int64_t columns;
  int64_t across;
  // How many copies of each input element lie side by side: one for each lane that reads it.
  int64_t copies;
  // Less its zero point, a 16-bit number does not fit int16. It lies in two planes: its low byte,
  // and the rest.
  int planes;
};

class IntegerSums {
 public:
  // The arguments are an item of the input, a range of the input's elements within it, and where
  // those go. The second plane is plane_size() further on.
  using Centring = absl::FunctionRef<void(int64_t, int64_t begin, int64_t count, int16_t*)>;
  static constexpr int64_t kMostCentred = 1024;

  // What the operator's own parts cost for an element, in instructions.
  static double Seconds(const Problem& problem, double centring, double finishing,
                        const Target& target);

  // Must be the first to reserve scratch memory. The input consists of `items` equal parts.
  IntegerSums(const Problem& problem, int64_t items, Binder& binder);

  // `Job` has the members Centre and Multiply, which call those below.
  template <typename Job>
  void AddPhases(const Job* job, Binder& binder) const {
    binder.AddPhase<&Job::Centre>(job, items_ * CeilDivide(item_size_, kMostCentred),
                                  std::min(item_size_, kMostCentred));
    binder.AddPhase<&Job::Multiply>(job, shape_.row_tiles() * shape_.column_tiles(), TileCost());
  }
  void Centre(const KernelCall& call, Region region, Centring centre) const;
  void Multiply(const KernelCall& call, Region region,
                absl::FunctionRef<void(const SumTile&)> finish) const;

  int64_t plane_size() const { return plane_size_; }

 private:
  class Worker;

  int64_t TileCost() const;

  SumShape shape_;
  // Of a matrix product.
  GemmShape matrices_;
  // Of a convolution.
  TapMajorWeights packed_;
  bool is_convolution_;
  int64_t items_;
  int64_t item_size_;
  // A plane ends with zeros, which padding reads, from this element on.
  int64_t padding_;
  int64_t plane_size_;
  // In bytes of scratch memory.
  uint64_t planes_offset_;
  uint64_t workers_offset_;
  uint64_t sums_size_;
  uint64_t worker_size_;
};

}  // namespace strop
