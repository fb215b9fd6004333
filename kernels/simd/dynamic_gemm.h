// The GEMM of dynamically quantized operators: rows of bytes times byte weights, giving floats. The
// weights stay bytes on every CPU. microkernels/gemm.h defines the terms.
#pragma once

#include "kernels/simd/packed_weights.h"
#include "schema/ops/quantized/dynamic.h"

namespace strop::simd {

// Plain data that describes the packed weights, and multiplies by them.
class DynamicGemm {
 public:
  static constexpr int64_t kMostRows = 240;

  // As in GemmBlock. The bytes are signed if has_signed_input().
  struct Rows {
    const char* input;
    RowSteps steps;
    int64_t count;
    int64_t line_length;
    const int64_t* segments;
    // From RowQuantizedBy. Multiply fills in the sums if it needs them.
    RowQuantization* quantization;
  };

  // All start at column 0 of the group. The bias and the residual may be null.
  struct Results {
    FloatRun scales;
    const float* bias;
    const float* residual;
    float* output;
    // From row to row, in floats.
    int64_t step;
    FloatEpilogue floats;
  };

  // The other arguments are as in WeightPacking.
  DynamicGemm(const MicrokernelTable& ukernels, int64_t groups, int64_t columns,
              const WeightSteps& steps, const std::array<int64_t, 4>& row_sizes,
              int64_t segment_length);

  const WeightPacking& packing() const { return packing_; }
  uint64_t byte_size() const;
  bool has_signed_input() const { return !uses_runs() && ukernels_->gemm_int8.has_signed_input; }
  RowQuantization RowQuantizedBy(const RangeQuantization& range) const {
    return {range.scale, range.zero_point + (has_signed_input() ? INT8_MIN : 0)};
  }
  // For one call of Multiply.
  int64_t most_rows() const;
  // The cost of one row and one panel, in vector FMAs.
  double PanelCost() const;

  // Packs the panels of a region of packing().tasks(). Column c of group g has zero point number
  // (g * columns + c) % `zero_point_count`. They may be null.
  void Pack(DataType type, const void* weights, const void* zero_points, int64_t zero_point_count,
            std::byte* packed, Region region) const;
  // Packs them all unless the cache has them, and lets it free the original.
  Bytes PackConstant(const Constant& weights, const Tensor& zero_points, WeightCache& cache) const;

  // Computes the columns of the group's panels from `first` up to `end`.
  void Multiply(const std::byte* packed, int64_t group, const Rows& rows, const Results& results,
                int64_t first, int64_t end) const;

 private:
  class Product;

  bool uses_runs() const { return ukernels_->gemm_int8.max_nr_vectors == 0; }
  // A column is packed less its zero point, or less the nearest number that leaves all its weights
  // within int8. These follow WeightPacking's layout: for each column what remains of the zero
  // point, as int32, and the number that was subtracted; for each panel whether anything remains;
  // and each panel's list of runs.
  int64_t remainders_offset() const { return packing_.zero_points_offset(); }
  int64_t subtracted_offset() const {
    return remainders_offset() + 4 * packing_.groups * packing_.panels.padded;
  }
  int64_t flags_offset() const {
    return subtracted_offset() + packing_.groups * packing_.panels.columns;
  }
  int64_t runs_offset() const { return flags_offset() + packing_.tasks(); }

  const MicrokernelTable* ukernels_;
  WeightPacking packing_;
};

}  // namespace strop::simd
