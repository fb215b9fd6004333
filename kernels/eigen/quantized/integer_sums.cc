#include "kernels/eigen/quantized/integer_sums.h"

#include <cstring>

#include "kernels/core/cost.h"
#include "kernels/core/window_taps.h"
#include "schema/ops/quantized/quantized.h"

namespace strop {
namespace {

// With more outputs for each input channel, a GEMM fills its vectors without copies of the input.
constexpr int64_t kMostDepthwiseCopies = 8;

// For 16-bit inputs, whose sums must not wrap: so many blocks of a plane's products fit an int32.
constexpr int64_t kBlocksInInt32 = INT32_MAX / (256 * 255) / kIntegerBlockDepth;

int64_t EvenTaps(const SumShape& shape) { return shape.taps + shape.taps % 2; }

int64_t TileRows(const SumShape& shape) {
  return std::min<int64_t>(kSumTileSide, CeilDivide(shape.line, shape.step));
}

int TileColumns(const SumShape& shape) {
  return static_cast<int>(std::min<int64_t>(kSumTileSide, shape.columns));
}

}  // namespace

SumShape::SumShape(const Problem& problem)
    : is_transposed(problem.op->Computes(op::kConvTranspose)),
      planes(SizeOf(problem.input().type) == 2 ? 2 : 1) {
  if (IsConvolution(*problem.op)) {
    ConvolutionShape::operator=(ConvolutionShape(problem));
    is_depthwise = group_in == 1 && group_out <= kMostDepthwiseCopies;
  } else {
    const GemmShape matrices = GemmShape::Of(problem);
    images = ElementCount(matrices.batch);
    pixels_in = pixels_out = matrices.m;
    channels_in = group_in = matrices.k;
    channels_out = group_out = matrices.n;
    is_depthwise = false;
  }
  line = is_transposed ? window.axes.back().output : pixels_out;
  if (is_transposed) step = std::min(window.axes.back().stride, line);
  pieces = CeilDivide(CeilDivide(line, step), kSumTileSide);
  columns = is_depthwise ? channels_out : group_out;
  across = CeilDivide(columns, kSumTileSide);
  copies = is_depthwise ? group_out : 1;
}

// One thread's tiles. Its scratch memory holds the sums, the wide sums if any, and the table.
class IntegerSums::Worker {
 public:
  Worker(const IntegerSums& job, const KernelCall& call, int index)
      : job_(job), shape_(job.shape_), call_(call) {
    std::byte* own = call.scratch + job.workers_offset_ + index * job.worker_size_;
    sums_ = reinterpret_cast<int32_t*>(own);
    wide_sums_ = reinterpret_cast<int64_t*>(own + job.sums_size_);
    table_ = reinterpret_cast<ptrdiff_t*>(own + (shape_.planes == 2 ? 3 : 1) * job.sums_size_);
  }

  // Returns false if there are no such rows.
  bool SelectRows(int64_t row_tile) {
    const int64_t line = row_tile / shape_.pieces / shape_.step;
    const int64_t start = row_tile / shape_.pieces % shape_.step +
                          row_tile % shape_.pieces * kSumTileSide * shape_.step;
    rows_ = static_cast<int>(
        std::min<int64_t>(kSumTileSide, CeilDivide(shape_.line - start, shape_.step)));
    if (rows_ <= 0) return false;
    first_pixel_ = line * shape_.line + start;
    const int64_t image = first_pixel_ / shape_.pixels_out;
    const int64_t pixel = first_pixel_ % shape_.pixels_out;
    if (job_.is_convolution_) {
      item_ = image;
      weights_ = job_.packed_.In<uint8_t>(call_);
      FillTable(image * shape_.pixels_in, pixel);
    } else {
      const GemmShape& matrices = job_.matrices_;
      const Dims batch = IndexAt(image, matrices.batch);
      item_ = OffsetOf(batch, matrices.a.batch) / matrices.k + pixel;
      weights_ = call_.In<uint8_t>(kWeightsInput) + OffsetOf(batch, matrices.b.batch);
      FillTable(item_, 0);
    }
    return true;
  }

  SumTile Sum(int64_t column_tile) {
    const int64_t group = column_tile / shape_.across;
    const int64_t column = column_tile % shape_.across * kSumTileSide;
    const int64_t channel = group * shape_.columns + column;
    const auto columns = static_cast<int>(std::min<int64_t>(kSumTileSide, shape_.columns - column));
    SumTile tile{{first_pixel_ * shape_.channels_out + channel, rows_, columns,
                  shape_.step * shape_.channels_out},
                 channel,
                 item_};
    const auto zero_points = OfTileColumns<uint8_t>(call_, kWeightZeroPointInput, tile);
    const WeightBlock weights{weights_ + channel,
                              static_cast<ptrdiff_t>(shape_.channels_out),
                              0,
                              columns,
                              call_.input(kWeightsInput).type == DataType::kI8,
                              zero_points.data()};
    const int16_t* input = reinterpret_cast<const int16_t*>(call_.scratch + job_.planes_offset_) +
                           (shape_.is_depthwise ? channel : group * shape_.group_in);
    const int64_t blocks = shape_.is_depthwise
                               ? CeilDivide(shape_.taps, kIntegerBlockDepth)
                               : shape_.taps * CeilDivide(shape_.group_in, kIntegerBlockDepth);
    if (shape_.planes == 1) {
      SumBlocks(input, weights, 0, blocks);
      tile.sums = sums_;
      return tile;
    }
    const int count = rows_ * PaddedColumns(columns);
    std::memset(wide_sums_, 0, count * sizeof(int64_t));
    for (int plane = 0; plane < 2; ++plane) {
      for (int64_t first = 0; first < blocks; first += kBlocksInInt32) {
        SumBlocks(input + plane * job_.plane_size_, weights, first,
                  std::min(blocks, first + kBlocksInInt32));
        for (int i = 0; i < count; ++i) wide_sums_[i] += int64_t{sums_[i]} << (8 * plane);
      }
    }
    tile.wide_sums = wide_sums_;
    return tile;
  }

 private:
  // The rows start at `first` of an image's output, which starts at `origin` of the input's pixels.
  void FillTable(int64_t origin, int64_t first) {
    const auto taps = static_cast<ptrdiff_t>(EvenTaps(shape_));
    const auto padding = static_cast<ptrdiff_t>(job_.padding_);
    const int64_t pixel_size = shape_.channels_in * shape_.copies;
    const WindowAxis& w = shape_.window.axes.back();
    const auto shift = static_cast<ptrdiff_t>((shape_.is_transposed ? 1 : w.stride) * pixel_size);
    for (int row = 0; row < rows_;) {
      ptrdiff_t* entries = table_ + row * taps;
      std::fill_n(entries, taps, padding);
      const auto enter = [&](int64_t tap, int64_t pixel) {
        entries[tap] = static_cast<ptrdiff_t>((origin + pixel) * pixel_size);
      };
      const int64_t pixel = first + row * shape_.step;
      if (shape_.is_transposed) {
        ForEachTransposedTap(shape_.window, pixel, enter);
      } else {
        ForEachTap(shape_.window, pixel, enter);
      }
      // Finding taps is slow, and most windows are the one before, moved along.
      const auto end = static_cast<int>(std::min<int64_t>(rows_, row + 1 + AlikeAfter(pixel)));
      for (++row; row < end; ++row, entries += taps) {
        for (ptrdiff_t t = 0; t < taps; ++t) {
          entries[taps + t] = entries[t] == padding ? padding : entries[t] + shift;
        }
      }
    }
  }

  // How many more rows follow this output pixel's whose windows meet padding at the same taps.
  int64_t AlikeAfter(int64_t pixel) const {
    if (shape_.IsPointwise()) return kSumTileSide;
    const WindowAxis& w = shape_.window.axes.back();
    const int64_t x = pixel % w.output;
    if (shape_.is_transposed) {
      // Tap t reads the input at (x - w.Tap(0, t)) / stride.
      if (x < w.Tap(0, w.kernel - 1)) return 0;
      return std::max<int64_t>(w.input - 1 - CeilDivide(x - w.Tap(0, 0), w.stride), 0);
    }
    if (w.Tap(x, 0) < 0) return 0;
    return std::clamp<int64_t>((w.input - 1 - w.Tap(x, w.kernel - 1)) / w.stride, 0,
                               w.output - 1 - x);
  }

  bool ReadsOnlyPadding(const IndirectRows& rows) const {
    for (int row = 0; row < rows.count; ++row) {
      if (rows.offsets[row * rows.offsets_per_row] != job_.padding_) return false;
    }
    return true;
  }

  // A block is up to kIntegerBlockDepth channels of one tap or, if depthwise, that many taps.
  void SumBlocks(const int16_t* input, const WeightBlock& all, int64_t begin, int64_t end) {
    std::memset(sums_, 0, sizeof(int32_t) * rows_ * PaddedColumns(all.columns));
    const int64_t depth = shape_.is_depthwise ? shape_.taps : shape_.group_in;
    const int64_t blocks_per_tap = CeilDivide(depth, kIntegerBlockDepth);
    for (int64_t block = begin; block < end; ++block) {
      const int64_t tap = block / blocks_per_tap;
      const int64_t k = block % blocks_per_tap * kIntegerBlockDepth;
      WeightBlock weights = all;
      weights.numbers += (tap * depth + k) * all.row_stride;
      weights.depth = static_cast<int>(std::min<int64_t>(kIntegerBlockDepth, depth - k));
      IndirectRows rows{input, table_ + tap, static_cast<ptrdiff_t>(EvenTaps(shape_)), rows_};
      if (shape_.is_depthwise) {
        rows.offsets += k;
        AddDepthwiseProducts(rows, weights, sums_);
      } else if (!ReadsOnlyPadding(rows)) {
        rows.numbers += k;
        AddIntegerProducts(rows, weights, sums_);
      }
    }
  }

  const IntegerSums& job_;
  const SumShape& shape_;
  const KernelCall& call_;
  int32_t* sums_;
  int64_t* wide_sums_;
  // For each of the selected rows and each of EvenTaps, an offset into a plane.
  ptrdiff_t* table_;
  // The rest describes the selected rows. Pixels are counted through all images.
  int rows_ = 0;
  int64_t first_pixel_ = 0;
  int64_t item_ = 0;
  const uint8_t* weights_ = nullptr;
};

double IntegerSums::Seconds(const Problem& problem, double centring, double finishing,
                            const Target& target) {
  const SumShape shape(problem);
  const auto pixels = static_cast<double>(shape.images * shape.pixels_out);
  const auto taps = static_cast<double>(shape.taps);
  // Instructions for one row, or for widening the weights, in one vector of columns.
  const auto pairs = static_cast<double>(CeilDivide(shape.group_in, 2));
  const double live_taps = taps * std::min(1.0, static_cast<double>(shape.pixels_in) /
                                                    static_cast<double>(shape.pixels_out));
  const double gemm_taps = shape.is_transposed ? live_taps : taps;
  const double row = shape.is_depthwise ? 7 * taps + 16 : gemm_taps * (8.5 * pairs + 10);
  const double widening = shape.is_depthwise ? 9 * taps + 50 : gemm_taps * (18 * pairs + 50);
  const int64_t runs = shape.channels_out / shape.columns;
  const auto vectors = static_cast<double>(runs * CeilDivide(shape.columns, 8));
  const auto row_tiles = static_cast<double>(shape.row_tiles());
  // For the first row of each tile, and at both ends of each line of the image.
  const auto width = static_cast<double>(shape.window.axes.back().output);
  const double searches =
      row_tiles + (shape.IsPointwise() ? 0 : std::min(pixels, 3 * pixels / width));
  constexpr double kInstructionsPerTile = 600;
  const double instructions =
      shape.planes * vectors * (pixels * row + row_tiles * widening) +
      kInstructionsPerTile * (1 + row_tiles * static_cast<double>(shape.column_tiles())) +
      pixels * 7 * (taps + 2) + kInstructionsToFindTaps * searches +
      centring * static_cast<double>(problem.input().count() * shape.copies) +
      finishing * static_cast<double>(problem.output().count());
  // Vector instructions run at about half the rate of scalar ones.
  return ScalarSeconds(2 * instructions, target) + MemorySeconds(problem.BytesMoved(), target);
}

IntegerSums::IntegerSums(const Problem& problem, int64_t items, Binder& binder)
    : shape_(problem),
      is_convolution_(IsConvolution(*problem.op)),
      items_(items),
      item_size_(problem.input().count() / items),
      padding_(problem.input().count() * shape_.copies),
      // A vector may start at a pixel's last channel.
      plane_size_(padding_ + shape_.channels_in * shape_.copies + PaddedColumns(1)),
      sums_size_(AlignUp(sizeof(int32_t) * TileRows(shape_) * PaddedColumns(TileColumns(shape_)))),
      worker_size_(AlignUp((shape_.planes == 2 ? 3 : 1) * sums_size_ +
                           sizeof(ptrdiff_t) * TileRows(shape_) * EvenTaps(shape_))) {
  if (is_convolution_) {
    packed_ = TapMajorWeights(problem, binder);
  } else {
    matrices_ = GemmShape::Of(problem);
  }
  planes_offset_ = binder.AddScratch(sizeof(int16_t) * shape_.planes * plane_size_);
  workers_offset_ = binder.AddScratch(worker_size_ * binder.threads());
}

int64_t IntegerSums::TileCost() const {
  return TileRows(shape_) * TileColumns(shape_) * (2 + shape_.taps * shape_.group_in / 4);
}

void IntegerSums::Centre(const KernelCall& call, Region region, Centring centre) const {
  auto* planes = reinterpret_cast<int16_t*>(call.scratch + planes_offset_);
  const int64_t runs = CeilDivide(item_size_, kMostCentred);
  const int64_t copies = shape_.copies;
  for (int64_t i = region.begin; i < region.end; ++i) {
    const int64_t start = i % runs * kMostCentred;
    const int64_t begin = i / runs * item_size_ + start;
    const int64_t count = std::min(kMostCentred, item_size_ - start);
    centre(i / runs, begin, count, planes + begin * copies);
    for (int index = 0; index < shape_.planes; ++index) {
      int16_t* plane = planes + index * plane_size_;
      if (i == 0) std::memset(plane + padding_, 0, sizeof(int16_t) * (plane_size_ - padding_));
      // Backwards, so that no element is overwritten before it is copied.
      int16_t* run = plane + begin * copies;
      for (int64_t from = count - 1; copies > 1 && from >= 0; --from) {
        std::fill_n(run + from * copies, copies, int16_t{run[from]});
      }
    }
  }
}

void IntegerSums::Multiply(const KernelCall& call, Region region,
                           absl::FunctionRef<void(const SumTile&)> finish) const {
  Worker worker(*this, call, region.worker);
  const int64_t across = shape_.column_tiles();
  bool has_rows = false;
  for (int64_t i = region.begin; i < region.end; ++i) {
    if (i == region.begin || i % across == 0) has_rows = worker.SelectRows(i / across);
    if (has_rows) finish(worker.Sum(i % across));
  }
}

}  // namespace strop
