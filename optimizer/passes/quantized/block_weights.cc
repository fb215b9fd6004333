// Keeps block-quantized weights packed: a MatMul or Gather of dequantized weights becomes one
// operator on the packed ones.
#include <algorithm>
#include <bit>

#include "optimizer/passes/match.h"
#include "optimizer/passes/passes.h"
#include "schema/ops/ops.h"
#include "schema/ops/quantized/blocks.h"
#include "schema/ops/shape_rules.h"
#include "schema/support/hash_table.h"

namespace strop {
namespace {

// The whole of a BlockDequantize's matrix, perhaps transposed or narrowed to 16 bits.
struct BlockMatrix {
  static std::optional<BlockMatrix> Of(const Value* value) {
    Node* node = value != nullptr ? value->producer : nullptr;
    if (node == nullptr) return std::nullopt;
    if (node->Is(op::kBlockDequantize) && node->input(0) == nullptr) return BlockMatrix{node};
    const bool transposes = PermutationBehind(value) == Dims{1, 0};
    if (!transposes && !(node->Is(op::kCast) && IsFloat(value->type.element))) return std::nullopt;
    std::optional<BlockMatrix> matrix = Of(node->input(0));
    if (matrix) matrix->is_transposed ^= transposes;
    return matrix;
  }

  // The inputs of either operator.
  std::vector<Value*> InputsWith(Value* first, Value* bias = nullptr) const {
    std::vector<Value*> inputs = node->inputs;
    inputs[0] = first;
    inputs[kBiasInput] = bias;
    return inputs;
  }

  const Node* node;
  bool is_transposed = false;
};

Value* CastIfOther(Value* value, DataType type, Patch& patch) {
  return value->type.element == type ? value : patch.Add(op::kCast, {value}, {.to = type});
}

// MatMul(x, Transpose(BlockDequantize(w))) = BlockMatMul(x, w), and likewise a Gemm
void MultiplyPackedWeights(Node& node, Patch& patch) {
  if (!node.Is(op::kMatMul) && !node.Is(op::kGemm)) return;
  const std::optional<BlockMatrix> matrix = BlockMatrix::Of(node.input(kWeightsInput));
  const DataType type = node.output()->type.element;
  if (!matrix || type == DataType::kF64) return;
  const GemmParams gemm = node.Is(op::kGemm) ? node.params.Get<GemmParams>() : GemmParams();
  if (matrix->is_transposed == gemm.trans_b) {
    return patch.Decline("its blocks do not lie along the axis that is summed");
  }
  if (node.params.Get<Activation>() || node.input(kResidualInput) != nullptr) return;
  Value* x = CastIfOther(node.input(0), DataType::kF32, patch);
  if (gemm.trans_a) x = patch.Transpose(x, {1, 0});
  const auto scaled = [&](Value* value, float factor) {
    return factor == 1 ? value : patch.Add(op::kMul, {value, patch.Scalar(DataType::kF32, factor)});
  };
  Value* y = scaled(patch.Add(op::kBlockMatMul, matrix->InputsWith(x),
                              {.format = matrix->node->params.Get<BlockFormat>()}),
                    gemm.alpha);
  if (Value* bias = node.input(kBiasInput); bias != nullptr && gemm.beta != 0) {
    y = patch.Add(op::kAdd, {y, scaled(CastIfOther(bias, DataType::kF32, patch), gemm.beta)});
  }
  patch.Replace(CastIfOther(y, type, patch));
}

// Gather(BlockDequantize(w), indices) = BlockDequantize(indices, w)
void GatherPackedRows(Node& node, Patch& patch) {
  if (!node.Is(op::kGather)) return;
  const std::optional<BlockMatrix> matrix = BlockMatrix::Of(node.input(0));
  if (!matrix || matrix->is_transposed || WrapAxis(node.params.Get<GatherParams>().axis, 2) != 0) {
    return;
  }
  Value* rows =
      patch.Add(op::kBlockDequantize, matrix->InputsWith(node.input(1)), matrix->node->params);
  patch.Replace(CastIfOther(rows, node.output()->type.element, patch));
}

// The scales as bf16, or no constant if that would change one. Weights that were trained in bf16
// get such scales from the usual quantizers, and a row then reads a tenth less.
Constant ScalesAsBFloat16(const Constant& scales) {
  const auto loses_bits = [](float scale) {
    return (std::bit_cast<uint32_t>(scale) & 0xFFFF) != 0;
  };
  const Tensor wide = scales.Load();
  const absl::Span<const float> numbers(wide.data<float>(), wide.count());
  if (std::ranges::any_of(numbers, loses_bits)) return {};
  Tensor narrow = Tensor::Allocate(DataType::kBF16, wide.dims());
  std::ranges::transform(numbers, narrow.mutable_data<uint16_t>(),
                         [](float scale) { return std::bit_cast<uint32_t>(scale) >> 16; });
  return narrow;
}

bool AreAllMiddle(const Constant& zero_points, const BlockFormat& format) {
  const Tensor numbers = zero_points.Load();
  for (int64_t i = 0; i < numbers.count(); ++i) {
    if (numbers.Read<double>()[i] != format.middle()) return false;
  }
  return true;
}

// Narrows scales where that is exact, and drops zero points that are the default.
int ShrinkBlockParameters(Graph& graph) {
  // By the identity of the wide scales, so that those which were shared still are.
  HashMap<const void*, std::pair<Constant, Constant>> narrowed;
  int shrunk = 0;
  for (auto next = graph.nodes().begin(); next != graph.nodes().end();) {
    Node& node = *next++;
    if (!HoldsBlockParameters(node, kBlockScalesInput)) continue;
    Patch patch(graph, node);
    std::vector<Value*> inputs = node.inputs;
    const Constant& scales = inputs[kBlockScalesInput]->constant;
    if (scales && scales.type() == DataType::kF32) {
      const auto [entry, is_new] = narrowed.try_emplace(scales.identity());
      if (is_new) entry->second = {scales, ScalesAsBFloat16(scales)};
      if (const Constant& narrow = entry->second.second) {
        inputs[kBlockScalesInput] = patch.AddConstant(narrow.Reshaped(scales.dims()));
      }
    }
    const Value* zero_points = node.input(kBlockZeroPointsInput);
    if (zero_points != nullptr && zero_points->constant &&
        AreAllMiddle(zero_points->constant, node.params.Get<BlockFormat>())) {
      inputs.pop_back();
    }
    if (inputs == node.inputs) continue;
    patch.Replace(patch.Rebuild(node, std::move(inputs), node.params));
    shrunk += patch.Commit() ? 1 : 0;
  }
  return shrunk;
}

}  // namespace

Pass KeepBlocksPackedPass() {
  return {"keep-blocks-packed",
          "block-quantized weights kept packed",
          {MultiplyPackedWeights, GatherPackedRows}};
}

Pass ShrinkBlockParametersPass() {
  return {.name = "shrink-block-parameters",
          .summary = "scales and zero points of blocks stored smaller",
          .whole_graph = ShrinkBlockParameters};
}

}  // namespace strop
