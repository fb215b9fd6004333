// Operators on block-quantized weights, which stay packed. The weights stand for a matrix W of N
// rows and `depth` columns, each row cut into blocks with a scale and a zero point of their own:
//
//   W(n, k) = (q(n, k) - zero_points(n, k / block_size)) * scales(n, k / block_size)
//
//   weights      uint8 [N, row bytes]: the numbers q, with the first of a byte in its lowest bits
//   scales       [N, blocks], of any float type
//   zero_points  [N, blocks], bytes or floats. By default, the middle of the range of q
//
//   BlockMatMul(x, weights, bias?, residual?, scales, zero_points?) = x · Wᵀ, with MatMul's
//   epilogue BlockDequantize(indices?, weights, -, -, scales, zero_points?) = Gather(W, indices),
//   or all of W
//
// Both have their weights at the same inputs, so that their kernels can share a packed table.
#pragma once

#include <array>

#include "schema/graph/op_def.h"
#include "schema/graph/problem.h"
#include "schema/ops/activation.h"
#include "schema/ops/registry.h"

namespace strop {

inline constexpr int kBlockScalesInput = 4;
inline constexpr int kBlockZeroPointsInput = 5;

struct BlockFormat {
  // 2, 4 or 8.
  int64_t bits = 4;
  int64_t block_size = 0;
  int64_t depth = 0;
  // Whether q is in two's complement.
  bool is_signed = false;

  void Describe(Fields& fields) {
    fields.Require("bits", bits);
    fields.Require("block_size", block_size);
    fields.Require("depth", depth);
    fields.Add("signed", is_signed);
  }

  int64_t blocks() const { return CeilDivide(depth, block_size); }
  int32_t middle() const { return is_signed ? 0 : 1 << (bits - 1); }
  int32_t Number(const uint8_t* row, int64_t k) const {
    const int32_t field = (row[k * bits / 8] >> (k * bits % 8)) & ((1 << bits) - 1);
    const int32_t sign = is_signed ? 1 << (bits - 1) : 0;
    return (field ^ sign) - sign;
  }
};

// Whether BlockMatMul first rounds x to int8, and over which elements it finds a range for that.
enum class InputQuantization : uint8_t { kNone, kBlocks, kRows, kRowsAsymmetric };

struct BlockMatMulParams {
  static constexpr std::array<absl::string_view, 4> kInputQuantizationNames = {"", "blocks", "rows",
                                                                               "rows_asymmetric"};

  BlockFormat format;
  InputQuantization input_quantization = InputQuantization::kNone;
  Activation activation;

  void Describe(Fields& fields) {
    fields.Include(format);
    fields.OneOf("input_quantization", input_quantization, kInputQuantizationNames);
    fields.Include(activation);
  }

  // How many elements of x share a range.
  int64_t range_size() const {
    return input_quantization == InputQuantization::kBlocks ? format.block_size : format.depth;
  }
};

struct BlockDequantizeParams {
  BlockFormat format;

  void Describe(Fields& fields) { fields.Include(format); }
};

namespace op {
inline constexpr Op<BlockMatMulParams> kBlockMatMul("BlockMatMul");
inline constexpr Op<BlockDequantizeParams> kBlockDequantize("BlockDequantize");
}  // namespace op

// Whether the input is the scales or zero points of such an operator, which keep their stored type.
inline bool HoldsBlockParameters(const Node& node, size_t input) {
  return input >= kBlockScalesInput && (node.Is(op::kBlockMatMul) || node.Is(op::kBlockDequantize));
}

// The weights for a matrix that has a byte for each number, which must fit in `bits`. With
// `transposed`, that matrix is [depth, N].
Constant PackedRows(const Constant& numbers, int64_t bits, bool transposed);

void DefineBlockOps(OpList& ops);

}  // namespace strop
