#include "kernels/simd/packed_weights.h"

#include <cstring>

#include "absl/strings/escaping.h"
#include "absl/strings/str_join.h"

#include "kernels/copy/strided_copy.h"
#include "kernels/core/parallel.h"
#include "kernels/microkernels/microparams.h"

namespace strop::simd {
namespace {

// Packs one column of a panel from weights that are contiguous along k. Returns their sum.
template <typename Source, typename Packed>
int32_t PackIntegerColumn(const Source* row, int64_t count, int16_t zero_point,
                          int64_t k_group_step, Packed* target) {
  constexpr int64_t kPerKGroup = 4 / sizeof(Packed);
  constexpr int64_t kAtOnce = 256;
  int32_t sum = 0;
  for (int64_t first = 0; first < count; first += kAtOnce) {
    const int64_t length = std::min(kAtOnce, count - first);
    std::array<Packed, kAtOnce + kPerKGroup> centred;
    for (int64_t i = 0; i < length; ++i) {
      centred[i] = static_cast<Packed>(row[first + i] - zero_point);
      sum += centred[i];
    }
    std::fill_n(centred.begin() + length, kPerKGroup, 0);
    for (int64_t i = 0; i < length; i += kPerKGroup, target += k_group_step)
      std::memcpy(target, &centred[i], 4);
  }
  return sum;
}

// Packs one panel of one group. `zero_points` has one for each of the panel's columns.
template <typename Source, typename Packed>
void PackIntegerPanel(const WeightPacking& packing, int64_t panel, const Source* weights,
                      const int16_t* zero_points, Packed* packed, int32_t* sums) {
  constexpr int64_t kPerKGroup = 4 / sizeof(Packed);
  const int64_t columns = packing.panels.Columns(panel);
  const int64_t k_group_step = packing.panels.PaddedColumns(panel) * kPerKGroup;
  const int64_t column_step = packing.steps.column;
  const int64_t segment_step = packing.segment_k_groups() * kPerKGroup;
  const auto& [depth, height, width, channels] = packing.row_sizes;
  const std::array<int64_t, 4>& steps = packing.steps.row;
  std::fill_n(packed, packing.k_groups() * k_group_step, 0);
  if (depth * height * width == 1 && steps[3] == 1) {
    for (int64_t column = 0; column < columns; ++column) {
      [[maybe_unused]] const int32_t sum =
          PackIntegerColumn(weights + column * column_step, channels, zero_points[column],
                            k_group_step, packed + column * kPerKGroup);
      if constexpr (sizeof(Packed) == 1) sums[column] = sum;
    }
    return;
  }
  int64_t segment_start = 0;
  int64_t place = 0;
  for (int64_t tap = 0; tap < depth * height * width; ++tap) {
    const Source* row = weights + tap / (height * width) * steps[0] +
                        tap / width % height * steps[1] + tap % width * steps[2];
    for (int64_t channel = 0; channel < channels; ++channel, row += steps[3]) {
      const int64_t element = segment_start + place;
      Packed* target = packed + element / kPerKGroup * k_group_step + element % kPerKGroup;
      for (int64_t column = 0; column < columns; ++column) {
        const int32_t weight = row[column * column_step] - zero_points[column];
        target[column * kPerKGroup] = static_cast<Packed>(weight);
        if constexpr (sizeof(Packed) == 1) sums[column] += weight;
      }
      if (++place == packing.segment_length) {
        segment_start += segment_step;
        place = 0;
      }
    }
  }
}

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
  const int64_t per_k_group = 4 / SizeOf(packing.gemm_type);
  const int64_t k_group = segment * packing.segment_k_groups() + place / per_k_group;
  return {k_group * columns * per_k_group + place % per_k_group, per_k_group};
}

}  // namespace

const GemmMicrokernel& GemmMicrokernelOf(const MicrokernelTable& ukernels, GemmType gemm_type) {
  if (gemm_type == GemmType::kF32) return ukernels.gemm_f32;
  return gemm_type == GemmType::kInt16 ? ukernels.gemm_int16 : ukernels.gemm_int8;
}

Panels::Panels(const MicrokernelTable& ukernels, GemmType gemm_type, int64_t columns,
               int max_nr_vectors)
    : columns(columns) {
  const int64_t vectors = CeilDivide(columns, ukernels.lanes);
  int64_t most = GemmMicrokernelOf(ukernels, gemm_type).max_nr_vectors;
  // On AVX2, an NR of three vectors leaves registers for so few rows that it pays only where N is
  // exactly three vectors, which would otherwise be panels of two and one.
  if (most == 3 && vectors != 3 && max_nr_vectors != 3) most = 2;
  if (max_nr_vectors > 0) most = std::min<int64_t>(most, max_nr_vectors);
  padded = vectors * ukernels.lanes;
  width = CeilDivide(vectors, CeilDivide(vectors, most)) * ukernels.lanes;
  count = CeilDivide(padded, width);
}

std::string WeightPacking::Key() const {
  const Dims numbers = {
      SizeOf(gemm_type), panels.columns, panels.padded, panels.width,   groups,
      steps.start,       steps.group,    steps.column,  segment_length, k_groups_at_once};
  return absl::StrCat("panels ", absl::StrJoin(numbers, ","), " ", absl::StrJoin(steps.row, ","),
                      " ", absl::StrJoin(row_sizes, ","));
}

void WeightPacking::PackFloats(const float* weights, std::byte* packed, Region region) const {
  if (k_groups_at_once > 1)
    return PackSmallNFloats(*this, weights, reinterpret_cast<float*>(packed), region);
  const auto& [depth, height, width, channels] = row_sizes;
  for (int64_t i = region.begin; i < region.end; ++i) {
    const int64_t group = i / panels.count;
    const int64_t panel = i % panels.count;
    const int64_t padded = panels.PaddedColumns(panel);
    std::byte* target = packed + PanelOffset(group, panel);
    if (padded != panels.Columns(panel)) std::memset(target, 0, k_groups() * padded * 4);
    CopyStrided(sizeof(float), {depth, height, width, channels, panels.Columns(panel)},
                weights + steps.start + group * steps.group + panels.First(panel) * steps.column,
                {steps.row[0], steps.row[1], steps.row[2], steps.row[3], steps.column}, target,
                DenseStrides({depth, height, width, channels, padded}));
  }
}

void WeightPacking::PackIntegers(DataType type, const void* weights, const void* zero_points,
                                 int64_t zero_point_count, std::byte* packed, Region region) const {
  constexpr int64_t kWidestPanel = 64;
  for (int64_t i = region.begin; i < region.end; ++i) {
    const int64_t group = i / panels.count;
    const int64_t panel = i % panels.count;
    std::array<int16_t, kWidestPanel> zeros{};
    std::array<int32_t, kWidestPanel> sums{};
    for (int64_t column = 0; column < panels.Columns(panel); ++column) {
      const int64_t channel = group * panels.columns + panels.First(panel) + column;
      zeros[column] =
          static_cast<int16_t>(ZeroPointAt(type, zero_points, zero_point_count > 1 ? channel : 0));
    }
    const auto pack = [&]<typename Source>(const Source* source) {
      source += steps.start + group * steps.group + panels.First(panel) * steps.column;
      void* target = packed + PanelOffset(group, panel);
      if (gemm_type == GemmType::kInt16) {
        return PackIntegerPanel(*this, panel, source, zeros.data(), static_cast<int16_t*>(target),
                                nullptr);
      }
      PackIntegerPanel(*this, panel, source, zeros.data(), static_cast<int8_t*>(target),
                       sums.data());
      std::memcpy(packed + sums_offset() + 4 * (group * panels.padded + panels.First(panel)),
                  sums.data(), 4 * panels.PaddedColumns(panel));
    };
    if (type == DataType::kI8) {
      pack(static_cast<const int8_t*>(weights));
    } else {
      pack(static_cast<const uint8_t*>(weights));
    }
  }
}

Bytes WeightPacking::PackConstant(const Constant& weights, const Tensor& zero_points,
                                  WeightCache& cache) const {
  const auto pack = [&](const Tensor& source, std::byte* packed) {
    ParallelFor(tasks(), task_cost(), [&](Region region) {
      if (gemm_type == GemmType::kF32) return PackFloats(source.data<float>(), packed, region);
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
