#include "kernels/simd/block_packing.h"

#include <algorithm>
#include <cstring>
#include <numeric>

#include "absl/strings/str_join.h"

#include "kernels/core/constant_inputs.h"
#include "kernels/core/parallel.h"
#include "kernels/core/weight_cache.h"

namespace strop::simd {
namespace {

// Packs one of the three tensors, whose rows are the columns of the product. Each row is cut into
// items, and a panel is [item][column].
struct BlockItems {
  // 2-bit numbers are packed in 4 bits, around the same middle.
  static constexpr uint32_t kTwoBitShifts = 0x66666666;

  uint32_t Packed(uint32_t item) const {
    item ^= flips;
    if (source_bytes == item_bytes) return item;
    uint32_t word = 0;
    for (int i = 0; i < 8; ++i) word |= (item >> 2 * i & 3) << 4 * i;
    return word + kTwoBitShifts;
  }

  uint32_t Original(uint32_t item) const {
    if (source_bytes == item_bytes) return item ^ flips;
    uint32_t pairs = 0;
    for (int i = 0; i < 8; ++i) pairs |= ((item - kTwoBitShifts) >> 4 * i & 3) << 2 * i;
    return pairs ^ flips;
  }

  int64_t Place(int64_t row, int64_t item) const {
    return ((row / width * items + item) * width + row % width) * item_bytes;
  }

  template <typename Item>
  void PackRow(const std::byte* row, std::byte* first) const {
    // A copy, which the stores cannot change.
    const BlockItems self = *this;
    auto* packed = reinterpret_cast<Item*>(first);
    const int64_t whole = source_bytes == sizeof(Item) ? row_bytes / source_bytes : 0;
    for (int64_t i = 0; i < self.items; ++i, packed += self.width) {
      Item item = 0;
      if (i < whole) {
        std::memcpy(&item, row + i * sizeof(Item), sizeof(Item));
      } else if (const int64_t left = row_bytes - i * source_bytes; left > 0) {
        std::memcpy(&item, row + i * source_bytes, std::min(left, source_bytes));
      }
      *packed = static_cast<Item>(self.Packed(item));
    }
  }

  void PackPanels(const std::byte* source, std::byte* packed, Region panels) const {
    const auto pack = item_bytes == 4   ? &BlockItems::PackRow<uint32_t>
                      : item_bytes == 2 ? &BlockItems::PackRow<uint16_t>
                                        : &BlockItems::PackRow<uint8_t>;
    if (panels.end * width > rows) {
      std::memset(packed + Place(rows / width * width, 0), 0, width * items * item_bytes);
    }
    for (int64_t row = panels.begin * width; row < std::min(panels.end * width, rows); ++row) {
      (this->*pack)(source + row * row_bytes, packed + Place(row, 0));
    }
  }

  void Unpack(const std::byte* packed, std::byte* source) const {
    for (int64_t row = 0; row < rows; ++row) {
      for (int64_t at = 0; at < row_bytes; at += source_bytes) {
        uint32_t item = 0;
        std::memcpy(&item, packed + Place(row, at / source_bytes), item_bytes);
        item = Original(item);
        std::memcpy(source + row * row_bytes + at, &item, std::min(source_bytes, row_bytes - at));
      }
    }
  }

  Bytes Pack(const Constant& source, WeightCache& cache) {
    rows = source.dims()[0];
    row_bytes = source.dims()[1] * static_cast<int64_t>(SizeOf(source.type()));
    const int64_t panels = CeilDivide(rows, width);
    const Dims numbers = {width, items, item_bytes, source_bytes, flips};
    Bytes packed = cache.Pack(source, absl::StrCat("blocks ", absl::StrJoin(numbers, ",")),
                              Place(panels * width, 0), [&](const Tensor& from, std::byte* to) {
                                ParallelFor(panels, width * items, [&](Region region) {
                                  PackPanels(from.data<std::byte>(), to, region);
                                });
                              });
    // Any bytes past the last block are not packed.
    if (row_bytes <= items * source_bytes) {
      cache.OfferUnpacker(source, [*this, packed](absl::Span<const Tensor> /*none*/, Tensor& to) {
        Unpack(packed.data(), to.mutable_data<std::byte>());
      });
    }
    return packed;
  }

  int64_t width;
  int64_t items;
  int64_t item_bytes;
  // Of an item in the source: the same, or half as many for 2-bit numbers.
  int64_t source_bytes = item_bytes;
  // The sign bits, if the numbers have any. Flipping them makes the numbers unsigned.
  uint32_t flips = 0;
  int64_t rows = 0;
  int64_t row_bytes = 0;
};

}  // namespace

absl::Status BlockPanels::Check(const Problem& problem) {
  const auto& format = problem.params.Get<BlockFormat>();
  if (IsVariable(problem, kWeightsInput) || IsVariable(problem, kBlockScalesInput) ||
      IsVariable(problem, kBlockZeroPointsInput)) {
    return Unsupported("the weights are not constants");
  }
  if (format.blocks() > 1 && format.block_size % kBlockChunk != 0) {
    return Unsupported("a block is not a multiple of ", kBlockChunk);
  }
  if (std::ranges::count(problem.inputs, DataType::kF64, &Operand::type) > 0) {
    return Unsupported("the scales or zero points are float64");
  }
  return absl::OkStatus();
}

BlockPanels::BlockPanels(const Problem& problem, const MicrokernelTable& ukernels,
                         WeightCache& cache)
    : columns_(problem.input(kWeightsInput).dims[0]),
      width_(int64_t{ukernels.blocks.panel_vectors} * ukernels.lanes) {
  const auto& format = problem.params.Get<BlockFormat>();
  layout_.depth = format.depth;
  layout_.blocks = format.blocks();
  layout_.block_chunks = layout_.blocks > 1 ? format.block_size / kBlockChunk
                                            : 2 * CeilDivide(format.depth, 2 * kBlockChunk);
  layout_.run_chunks = std::gcd<int64_t>(layout_.block_chunks, ukernels.blocks.most_run_chunks);
  layout_.bits = format.bits == 8 ? 8 : 4;

  BlockItems words{width_, layout_.blocks * block_words(), 4};
  if (format.is_signed) {
    words.flips = format.bits == 2 ? 0xAAAAAAAA : format.bits == 4 ? 0x88888888 : 0x80808080;
  }
  if (format.bits == 2) words.source_bytes = 2;
  weights_ = words.Pack(problem.input(kWeightsInput).constant, cache);

  const auto pack_numbers = [&](size_t input, BlockNumber& kind, int64_t& block_bytes) {
    const Constant& source = problem.input(input).constant;
    const DataType type = source.type();
    BlockItems numbers{width_, layout_.blocks, static_cast<int64_t>(SizeOf(type))};
    if (type == DataType::kI8) numbers.flips = 0x80;
    kind = type == DataType::kF32    ? BlockNumber::kF32
           : type == DataType::kF16  ? BlockNumber::kF16
           : type == DataType::kBF16 ? BlockNumber::kBF16
                                     : BlockNumber::kU8;
    block_bytes = width_ * numbers.item_bytes;
    return numbers.Pack(source, cache);
  };
  scales_ = pack_numbers(kBlockScalesInput, layout_.scales, layout_.scale_bytes);
  if (problem.has_input(kBlockZeroPointsInput)) {
    const bool is_flipped = problem.input(kBlockZeroPointsInput).type == DataType::kI8;
    layout_.middle_zero_point = static_cast<float>(is_flipped ? 128 : format.middle());
    zero_points_ =
        pack_numbers(kBlockZeroPointsInput, layout_.zero_points, layout_.zero_point_bytes);
  }
}

void BlockPanels::Dequantize(int64_t column, float* y) const {
  const BlockPanel panel = Panel(column / width_);
  const auto number = [&](BlockNumber kind, const char* numbers, int64_t block) {
    const DataType type = kind == BlockNumber::kF32    ? DataType::kF32
                          : kind == BlockNumber::kF16  ? DataType::kF16
                          : kind == BlockNumber::kBF16 ? DataType::kBF16
                                                       : DataType::kU8;
    return static_cast<float>(LoadElement<double>(type, numbers, block * width_ + column % width_));
  };
  const int bits = layout_.bits;
  const uint32_t* word = reinterpret_cast<const uint32_t*>(panel.weights) + column % width_;
  for (int64_t block = 0, k = 0; block < layout_.blocks; ++block) {
    const float scale = number(layout_.scales, panel.scales, block);
    const float offset =
        layout_.zero_points == BlockNumber::kNone
            ? 0
            : layout_.middle_zero_point - number(layout_.zero_points, panel.zero_points, block);
    for (int64_t left = block_words(); left > 0; --left, word += width_) {
      for (int bit = 0; bit < 32 && k < layout_.depth; bit += bits) {
        const int centred = static_cast<int>(*word >> bit & ((1U << bits) - 1)) - (1 << (bits - 1));
        y[k++] = (static_cast<float>(centred) + offset) * scale;
      }
    }
  }
}

}  // namespace strop::simd
