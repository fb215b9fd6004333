#include "kernels/simd/packed_weights.h"

#include <cstring>
#include <string_view>

#include "absl/strings/escaping.h"
#include "absl/strings/str_join.h"

#include "kernels/copy/strided_copy.h"
#include "kernels/core/parallel.h"
#include "kernels/microkernels/microparams.h"
#include "schema/support/family.h"

namespace strop::simd {
namespace {

constexpr int64_t kWidestPanel = 64;

// Subtracts the zero point from up to 256 weights that are `step` apart. Returns their sum if they
// become bytes, for which 16 bits are enough.
template <typename Source, typename Packed>
int16_t CentreWeights(const Source* weights, int64_t step, int64_t count, int16_t zero_point,
                      Packed* __restrict centred) {
  int16_t sum = 0;
  const auto centre = [&](int64_t i, Source weight) {
    centred[i] = static_cast<Packed>(weight - zero_point);
    if constexpr (sizeof(Packed) == 1) sum = static_cast<int16_t>(sum + centred[i]);
  };
  if (step == 1) {
    for (int64_t i = 0; i < count; ++i) centre(i, weights[i]);
  } else {
    for (int64_t i = 0; i < count; ++i) centre(i, weights[i * step]);
  }
  return sum;
}

// Packs one tap of a panel, which starts a k-group. Its columns are centred a block at a time, and
// the block's k-groups are then transposed within the L1 cache.
template <typename Source, typename Packed>
void PackTap(const WeightPacking& packing, int64_t panel, const Source* weights,
             const int16_t* zero_points, Packed* packed, int32_t* sums) {
  constexpr int64_t kAtOnce = 256 / sizeof(Packed);
  const int64_t per_k_group = packing.k_group_bytes / sizeof(Packed);
  const int64_t columns = packing.panels.Columns(panel);
  const int64_t padded = packing.panels.PaddedColumns(panel);
  const int64_t step = packing.steps.row[3];
  std::array<Packed, kWidestPanel * kAtOnce> block;
  for (int64_t first = 0; first < packing.row_sizes[3]; first += kAtOnce) {
    const int64_t length = std::min(kAtOnce, packing.row_sizes[3] - first);
    const int64_t k_groups = CeilDivide(length, per_k_group);
    const int64_t pitch = k_groups * per_k_group;
    if (pitch != length || padded != columns) std::fill_n(block.begin(), padded * pitch, 0);
    for (int64_t column = 0; column < columns; ++column) {
      [[maybe_unused]] const int16_t sum =
          CentreWeights(weights + column * packing.steps.column + first * step, step, length,
                        zero_points[column], &block[column * pitch]);
      if constexpr (sizeof(Packed) == 1) sums[column] += sum;
    }
    CopyStrided(packing.k_group_bytes, {k_groups, padded}, block.data(), {1, k_groups},
                packed + first * padded, {padded, 1});
  }
}

// Packs four rows of a matrix whose columns are contiguous, as a word for each column. The words
// are `word_step` bytes apart.
template <typename Source>
void PackFourRows(const Source* rows, int64_t row_step, int64_t columns, const int16_t* zero_points,
                  int64_t word_step, int8_t* target, int32_t* sums) {
  std::array<uint32_t, kWidestPanel> words;
  std::array<int16_t, kWidestPanel> totals;
  for (int64_t column = 0; column < columns; ++column) {
    const auto centred = [&](int64_t row) {
      return static_cast<int16_t>(rows[row * row_step + column] - zero_points[column]);
    };
    const auto pair = [&](int64_t row) {
      return static_cast<uint16_t>((centred(row) & 0xFF) | (centred(row + 1) & 0xFF) << 8);
    };
    words[column] = pair(0) | uint32_t{pair(2)} << 16;
    totals[column] = static_cast<int16_t>(centred(0) + centred(1) + centred(2) + centred(3));
  }
  for (int64_t column = 0; column < columns; ++column) sums[column] += totals[column];
  for (int64_t column = 0; column < columns; ++column) {
    std::memcpy(target + column * word_step, &words[column], 4);
  }
}

// Packs one panel of one group, where a k-group has several weights. `zero_points` has one for each
// of the panel's columns.
template <typename Source, typename Packed>
void PackGroupedPanel(const WeightPacking& packing, int64_t panel, const Source* weights,
                      const int16_t* zero_points, Packed* packed, int32_t* sums) {
  const int64_t per_k_group = packing.k_group_bytes / sizeof(Packed);
  const int64_t columns = packing.panels.Columns(panel);
  const int64_t k_group_step = packing.panels.PaddedColumns(panel) * per_k_group;
  const int64_t column_step = packing.steps.column;
  const auto& [depth, height, width, channels] = packing.row_sizes;
  const std::array<int64_t, 4>& steps = packing.steps.row;
  const int64_t taps = depth * height * width;
  const auto start_of = [&](int64_t tap) {
    return weights + tap / (height * width) * steps[0] + tap / width % height * steps[1] +
           tap % width * steps[2];
  };
  // Column by column, if the weights lie that way and each tap starts a k-group.
  if ((steps[3] == 1 || steps[3] < column_step) &&
      (packing.segment_length == channels ||
       (channels % per_k_group == 0 && packing.segment_length % per_k_group == 0))) {
    for (int64_t tap = 0; tap < taps; ++tap) {
      PackTap(packing, panel, start_of(tap), zero_points, packed, sums);
      packed += CeilDivide(channels, per_k_group) * k_group_step;
    }
    return;
  }
  std::fill_n(packed, packing.k_groups() * k_group_step, 0);
  if constexpr (sizeof(Packed) == 1) {
    if (taps == 1 && column_step == 1 && channels % 4 == 0 && per_k_group >= 4) {
      constexpr int64_t kRowsAhead = 16;
      for (int64_t k = 0; k < channels; k += 4) {
        // The rows lie too far apart for the hardware to prefetch.
        for (int64_t row = k + kRowsAhead; row < std::min(k + kRowsAhead + 4, channels); ++row) {
          __builtin_prefetch(weights + row * steps[3]);
        }
        const int64_t in_k_group = k & (per_k_group - 1);
        PackFourRows(weights + k * steps[3], steps[3], columns, zero_points, per_k_group,
                     packed + in_k_group, sums);
        if (in_k_group + 4 == per_k_group) packed += k_group_step;
      }
      return;
    }
  }
  int64_t in_segment = 0;
  int64_t in_k_group = 0;
  for (int64_t tap = 0; tap < taps; ++tap) {
    const Source* row = start_of(tap);
    for (int64_t channel = 0; channel < channels; ++channel, row += steps[3]) {
      Packed* target = packed + in_k_group;
      for (int64_t column = 0; column < columns; ++column) {
        const int32_t weight = row[column * column_step] - zero_points[column];
        target[column * per_k_group] = static_cast<Packed>(weight);
        if constexpr (sizeof(Packed) == 1) sums[column] += weight;
      }
      if (++in_segment == packing.segment_length) in_segment = 0;
      if (++in_k_group == per_k_group || in_segment == 0) {
        packed += k_group_step;
        in_k_group = 0;
      }
    }
  }
}

bool PairsOverflow(const std::byte* panel, int64_t k_groups, int64_t row_bytes) {
  const std::string_view bytes(reinterpret_cast<const char*>(panel), k_groups * row_bytes);
  constexpr char kLowest = '\x80';
  for (size_t at = bytes.find(kLowest, row_bytes); at < bytes.size();
       at = bytes.find(kLowest, at + 1)) {
    if (bytes[at - row_bytes] == kLowest) return true;
  }
  return false;
}

void PackOnes(const WeightPacking& packing, std::byte* ones) {
  for (int64_t k_group = 0; k_group < packing.k_groups(); ++k_group) {
    const int64_t first = k_group % packing.segment_k_groups() * packing.k_group_bytes;
    for (int64_t i = 0; i < WeightPacking::kOnesColumns * packing.k_group_bytes; ++i) {
      *ones++ = std::byte{first + i % packing.k_group_bytes < packing.segment_length};
    }
  }
}

// The middle of an 8-bit type's range, rounded up.
int16_t MiddleOf(DataType type) { return type == DataType::kU8 ? 128 : 0; }

void PackSmallNFloats(const WeightPacking& packing, const float* weights, float* packed,
                      Region region) {
  const int64_t lanes = packing.k_groups_at_once;
  const int64_t length = packing.segment_length;
  packed += packing.PanelOffset(region.begin, 0) / 4;
  for (int64_t group = region.begin; group < region.end; ++group) {
    const float* own = weights + packing.steps.start + group * packing.steps.group;
    for (int64_t segment = 0; segment < packing.segment_count(); ++segment) {
      for (int64_t next = 0; next < length;
           next += lanes, packed += packing.panels.columns * lanes) {
        const int64_t first = std::min(next, length - lanes);
        for (int64_t lane = 0; lane < lanes; ++lane) {
          const float* row =
              own + OffsetOf(IndexAt(segment * length + first + lane, packing.row_sizes),
                             packing.steps.row);
          for (int64_t column = 0; column < packing.panels.columns; ++column) {
            packed[column * lanes + lane] =
                first + lane < next ? 0 : row[column * packing.steps.column];
          }
        }
      }
    }
  }
}

// Where the weights for k = `element` lie in a panel: the offset of column 0, and the step between
// columns, both in packed elements.
std::pair<int64_t, int64_t> PlaceInPanel(const WeightPacking& packing, int64_t panel,
                                         int64_t element) {
  const int64_t segment = element / packing.segment_length;
  const int64_t place = element % packing.segment_length;
  const int64_t columns = packing.panels.PaddedColumns(panel);
  if (const int64_t lanes = packing.k_groups_at_once; lanes > 1) {
    const int64_t first = std::min(place / lanes * lanes, packing.segment_length - lanes);
    const int64_t vector = segment * CeilDivide(packing.segment_length, lanes) + place / lanes;
    return {vector * columns * lanes + place - first, lanes};
  }
  const int64_t per_k_group = packing.k_group_bytes / SizeOf(packing.gemm_type);
  const int64_t k_group = segment * packing.segment_k_groups() + place / per_k_group;
  return {k_group * columns * per_k_group + place % per_k_group, per_k_group};
}

}  // namespace

Panels::Panels(const MicrokernelTable& ukernels, GemmType gemm_type, int64_t columns,
               int max_nr_vectors)
    : columns(columns) {
  const int64_t lanes = LanesOf(ukernels, gemm_type);
  const int64_t vectors = CeilDivide(columns, lanes);
  int64_t most = GemmMicrokernelOf(ukernels, gemm_type).max_nr_vectors;
  // On AVX2, an NR of three vectors leaves registers for few rows. So it must be asked for, unless
  // N is exactly three vectors, which would otherwise be panels of two and one.
  if (most == 3 && vectors != 3 && max_nr_vectors != 3) most = 2;
  if (max_nr_vectors > 0) most = std::min<int64_t>(most, max_nr_vectors);
  padded = vectors * lanes;
  width = CeilDivide(vectors, CeilDivide(vectors, most)) * lanes;
  count = CeilDivide(padded, width);
}

std::string WeightPacking::Key() const {
  const Dims numbers = {
      SizeOf(gemm_type), panels.columns, panels.padded, panels.width,   groups,
      steps.start,       steps.group,    steps.column,  segment_length, k_groups_at_once};
  return absl::StrCat("panels ", absl::StrJoin(numbers, ","), " ", absl::StrJoin(steps.row, ","),
                      " ", absl::StrJoin(row_sizes, ","), " by ", k_group_bytes,
                      keeps_zero_points ? " uncentred" : "");
}

uint64_t WeightPacking::byte_size() const {
  if (gemm_type != GemmType::kInt8) return sums_offset();
  if (!keeps_zero_points) return zero_points_offset();
  return ones_offset() + k_groups() * k_group_bytes * kOnesColumns;
}

void WeightPacking::PackFloats(const void* weights, std::byte* packed, Region region) const {
  if (k_groups_at_once > 1) {
    return PackSmallNFloats(*this, static_cast<const float*>(weights),
                            reinterpret_cast<float*>(packed), region);
  }
  const auto& [depth, height, width, channels] = row_sizes;
  const int64_t size = SizeOf(gemm_type);
  for (int64_t i = region.begin; i < region.end; ++i) {
    const int64_t group = i / panels.count;
    const int64_t panel = i % panels.count;
    const int64_t padded = panels.PaddedColumns(panel);
    const void* source =
        static_cast<const std::byte*>(weights) +
        size * (steps.start + group * steps.group + panels.First(panel) * steps.column);
    void* target = packed + PanelOffset(group, panel);
    if (IsLinked("simd/half_products") && gemm_type == GemmType::kBF16) {
      const std::array<int16_t, kWidestPanel> no_zero_points{};
      PackGroupedPanel(*this, panel, static_cast<const int16_t*>(source), no_zero_points.data(),
                       static_cast<int16_t*>(target), nullptr);
      continue;
    }
    if (padded != panels.Columns(panel)) std::memset(target, 0, k_groups() * padded * size);
    CopyStrided(size, {depth, height, width, channels, panels.Columns(panel)}, source,
                {steps.row[0], steps.row[1], steps.row[2], steps.row[3], steps.column}, target,
                DenseStrides({depth, height, width, channels, padded}));
  }
}

void WeightPacking::PackIntegers(DataType type, const void* weights, const void* zero_points,
                                 int64_t zero_point_count, std::byte* packed, Region region) const {
  if constexpr (!IsLinked("simd/quantized_products") && !IsLinked("simd/dynamic_products") &&
                !IsLinked("simd/dynamic_lstm")) {
    return;
  }
  for (int64_t i = region.begin; i < region.end; ++i) {
    const int64_t group = i / panels.count;
    const int64_t panel = i % panels.count;
    const int64_t columns = panels.Columns(panel);
    const int64_t padded = panels.PaddedColumns(panel);
    std::array<int16_t, kWidestPanel> subtracted{};
    std::array<int32_t, kWidestPanel> kept{};
    std::array<int32_t, kWidestPanel> sums{};
    for (int64_t column = 0; column < columns; ++column) {
      const int64_t channel = group * panels.columns + panels.First(panel) + column;
      const int32_t zero = ZeroPointAt(type, zero_points, zero_point_count > 1 ? channel : 0);
      subtracted[column] = keeps_zero_points ? MiddleOf(type) : static_cast<int16_t>(zero);
      kept[column] = zero - subtracted[column];
    }
    std::byte* const target = packed + PanelOffset(group, panel);
    const auto pack = [&]<typename Source>(const Source* source) {
      source += steps.start + group * steps.group + panels.First(panel) * steps.column;
      if (gemm_type == GemmType::kInt16) {
        return PackGroupedPanel(*this, panel, source, subtracted.data(),
                                reinterpret_cast<int16_t*>(target), nullptr);
      }
      PackGroupedPanel(*this, panel, source, subtracted.data(), reinterpret_cast<int8_t*>(target),
                       sums.data());
    };
    if (type == DataType::kI8) {
      pack(static_cast<const int8_t*>(weights));
    } else {
      pack(static_cast<const uint8_t*>(weights));
    }
    if (gemm_type == GemmType::kInt16) continue;

    const int64_t place = 4 * (group * panels.padded + panels.First(panel));
    if (keeps_zero_points) {
      for (int64_t column = 0; column < columns; ++column) {
        sums[column] = static_cast<int32_t>(sums[column] - kept[column] * ElementCount(row_sizes));
      }
      std::memcpy(packed + zero_points_offset() + place, kept.data(), 4 * padded);
      if (i == 0) PackOnes(*this, packed + ones_offset());
    }
    std::memcpy(packed + sums_offset() + place, sums.data(), 4 * padded);
    const int32_t overflows = PairsOverflow(target, k_groups(), padded * k_group_bytes) ? 1 : 0;
    std::memcpy(packed + overflows_offset() + 4 * i, &overflows, 4);
  }
}

Bytes WeightPacking::PackConstant(const Constant& weights, const Tensor& zero_points,
                                  WeightCache& cache) const {
  const auto pack = [&](const Tensor& source, std::byte* packed) {
    ParallelFor(tasks(), task_cost(), [&](Region region) {
      if (!IsInteger(gemm_type)) return PackFloats(source.data(), packed, region);
      PackIntegers(source.type(), source.data(), zero_points.data(), zero_points.count(), packed,
                   region);
    });
  };
  return cache.Pack(weights,
                    absl::StrCat(Key(), " ", absl::BytesToHexString(zero_points.bytes().view())),
                    byte_size(), pack);
}

void WeightPacking::Unpack(const std::byte* packed, const Tensor& zero_points,
                           Tensor& weights) const {
  const std::vector<int64_t> zeros = zero_points.ToInts();
  const auto zero_of = [&](int64_t channel) {
    if (keeps_zero_points) return int64_t{MiddleOf(weights.type())};
    return zeros.empty() ? 0 : zeros[zeros.size() > 1 ? channel : 0];
  };
  for (int64_t i = 0; i < groups * panels.count; ++i) {
    const int64_t group = i / panels.count;
    const int64_t panel = i % panels.count;
    const void* source = packed + PanelOffset(group, panel);
    const int64_t first_channel = group * panels.columns + panels.First(panel);
    const int64_t start = steps.start + group * steps.group + panels.First(panel) * steps.column;
    for (int64_t element = 0; element < ElementCount(row_sizes); ++element) {
      auto [from, from_step] = PlaceInPanel(*this, panel, element);
      int64_t to = start + OffsetOf(IndexAt(element, row_sizes), steps.row);
      for (int64_t column = 0; column < panels.Columns(panel);
           ++column, from += from_step, to += steps.column) {
        if (gemm_type == GemmType::kF32) {
          weights.mutable_data<uint32_t>()[to] = static_cast<const uint32_t*>(source)[from];
          continue;
        }
        if (!IsInteger(gemm_type)) {
          weights.mutable_data<uint16_t>()[to] = static_cast<const uint16_t*>(source)[from];
          continue;
        }
        const int centred = gemm_type == GemmType::kInt16
                                ? static_cast<const int16_t*>(source)[from]
                                : static_cast<const int8_t*>(source)[from];
        weights.mutable_data<uint8_t>()[to] =
            static_cast<uint8_t>(centred + zero_of(first_channel + column));
      }
    }
  }
}

void PackedParts::Add(const WeightPacking& packing, Bytes packed) {
  parts_.emplace_back(packing, std::move(packed));
}

void PackedParts::OfferFor(const Constant& weights, const Tensor& zero_points,
                           const WeightCache& cache) const {
  int64_t count = 0;
  for (const auto& [packing, packed] : parts_) count += packing.count();
  // A transposed convolution with a small output never uses some taps, so they are not packed.
  if (count != weights.count()) return;
  cache.OfferUnpacker(
      weights, [parts = parts_, zero_points](absl::Span<const Tensor> /*none*/, Tensor& result) {
        for (const auto& [packing, packed] : parts)
          packing.Unpack(packed.data(), zero_points, result);
      });
}

}  // namespace strop::simd
