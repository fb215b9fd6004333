// Packs weights (the B of a GEMM) for the microkernels. The columns, which are output channels, are
// cut into panels of NR, and each panel is stored in the order in which it is read. See
// microkernels/gemm.h.
#pragma once

#include <array>
#include <string>
#include <utility>
#include <vector>

#include "kernels/core/region.h"
#include "kernels/core/weight_cache.h"
#include "kernels/microkernels/dispatch.h"
#include "schema/tensor/tensor.h"

namespace strop::simd {

constexpr int64_t SizeOf(GemmType gemm_type) {
  return gemm_type == GemmType::kF32 ? 4 : gemm_type == GemmType::kInt8 ? 1 : 2;
}
constexpr bool IsInteger(GemmType gemm_type) {
  return gemm_type == GemmType::kInt16 || gemm_type == GemmType::kInt8;
}
// The columns of one vector of accumulators.
inline int64_t LanesOf(const MicrokernelTable& ukernels, GemmType gemm_type) {
  return gemm_type == GemmType::kF16 ? 2 * ukernels.lanes : ukernels.lanes;
}
using strop::SizeOf;

// How N columns are cut into panels.
struct Panels {
  // Panels of nearly equal width, of at most `max_nr_vectors` vectors (0 for the microkernel's
  // best).
  Panels(const MicrokernelTable& ukernels, GemmType gemm_type, int64_t columns,
         int max_nr_vectors = 0);

  // One panel without padding, for MicrokernelTable::gemm_small_n.
  explicit Panels(int64_t columns) : columns(columns), padded(columns), width(columns), count(1) {}

  int64_t First(int64_t panel) const { return panel * width; }
  int64_t Columns(int64_t panel) const { return std::min(width, columns - First(panel)); }
  int64_t PaddedColumns(int64_t panel) const { return std::min(width, padded - First(panel)); }

  int64_t columns;
  // `columns`, rounded up to whole vectors.
  int64_t padded;
  // NR. Only the last panel may be narrower.
  int64_t width;
  int64_t count;
};

// Where the weights lie in their original tensor, in elements. Steps may be negative.
struct WeightSteps {
  int64_t start = 0;
  int64_t group = 0;
  int64_t column = 0;
  // Along the axes that make up k, outermost first: depth, height, width and input channel.
  std::array<int64_t, 4> row{};
};

// The layout of packed weights: the panels of each group in turn. k is cut into segments, each
// padded with zeros to whole k-groups. int8 weights are followed by int32s: each column's sum,
// which corrects for the input's zero point, and each panel's GemmBlock::pairs_overflow.
struct WeightPacking {
  GemmType gemm_type;
  Panels panels;
  int64_t groups;
  WeightSteps steps;
  std::array<int64_t, 4> row_sizes;
  int64_t segment_length;
  // 1, or for MicrokernelTable::gemm_small_n the lanes of a column.
  int64_t k_groups_at_once = 1;
  int64_t k_group_bytes = 4;
  // Without its zero point a weight may not fit int8. So it keeps the difference between that and
  // the middle of its type, and these follow: each column's difference, and a panel of ones that is
  // kOnesColumns wide. They give GemmBlock::weight_zero_points and row_sums.
  bool keeps_zero_points = false;
  static constexpr int64_t kOnesColumns = 4;

  int64_t segment_count() const { return ElementCount(row_sizes) / segment_length; }
  int64_t segment_k_groups() const {
    return CeilDivide(segment_length * SizeOf(gemm_type), k_group_bytes);
  }
  int64_t k_groups() const {
    return segment_count() * CeilDivide(segment_k_groups(), k_groups_at_once) * k_groups_at_once;
  }
  int64_t PanelOffset(int64_t group, int64_t panel) const {
    return (group * panels.padded + panels.First(panel)) * k_groups() * k_group_bytes;
  }
  int64_t sums_offset() const { return PanelOffset(groups, 0); }
  int64_t overflows_offset() const { return sums_offset() + 4 * groups * panels.padded; }
  int64_t zero_points_offset() const { return overflows_offset() + 4 * tasks(); }
  int64_t ones_offset() const { return zero_points_offset() + 4 * groups * panels.padded; }
  uint64_t byte_size() const;
  // A text that identifies this layout, for WeightCache.
  std::string Key() const;

  // Packing as a phase: a task is one panel of one group.
  int64_t tasks() const { return groups * panels.count; }
  int64_t task_cost() const { return ElementCount(row_sizes) * panels.width; }

  // These pack on the calling thread: the panels of a region, or all of them.
  void PackFloats(const void* weights, std::byte* packed, Region region) const;
  void PackFloats(const void* weights, std::byte* packed) const {
    PackFloats(weights, packed, {0, tasks(), 0});
  }
  // Subtracts the zero points while packing. There is one for all columns, one for each column of
  // every group, or none (null).
  void PackIntegers(DataType type, const void* weights, const void* zero_points,
                    int64_t zero_point_count, std::byte* packed, Region region) const;

  // For compiling: packs a constant on all threads, unless the cache has it. `zero_points` may be
  // empty.
  Bytes PackConstant(const Constant& weights, const Tensor& zero_points, WeightCache& cache) const;

  // How many of the original weights are packed, not counting padding.
  int64_t count() const { return groups * panels.columns * ElementCount(row_sizes); }
  // The reverse of packing: writes those weights back into their tensor. `zero_points` may be
  // empty.
  void Unpack(const std::byte* packed, const Tensor& zero_points, Tensor& weights) const;
};

// Several packings that each hold part of one tensor, such as the phases of a transposed
// convolution.
class PackedParts {
 public:
  void Add(const WeightPacking& packing, Bytes packed);
  // If the parts together hold all of `weights`, lets the cache free the original and unpack it on
  // demand.
  void OfferFor(const Constant& weights, const Tensor& zero_points, const WeightCache& cache) const;

 private:
  std::vector<std::pair<WeightPacking, Bytes>> parts_;
};

}  // namespace strop::simd
