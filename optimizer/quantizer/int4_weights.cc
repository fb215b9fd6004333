#include "optimizer/quantizer/int4_weights.h"

#include <algorithm>
#include <array>
#include <cmath>

#include "kernels/core/constant_inputs.h"
#include "optimizer/passes/patch.h"
#include "schema/graph/copier.h"
#include "schema/ops/control_flow.h"
#include "schema/ops/ops.h"
#include "schema/ops/quantized/blocks.h"
#include "schema/ops/shape_rules.h"

namespace strop {
namespace {

constexpr int64_t kInt4Block = 32;
// Smaller matrices save little, and are often the sensitive ones: heads, gates and type embeddings.
constexpr int64_t kFewestInt4Weights = 1 << 14;

using WeightBlock = std::array<float, kInt4Block>;

// The nearest whole number from -limit up to limit.
float NearestNumber(float steps, float limit) {
  // Adding this rounds without a call.
  constexpr float kShift = 0x1.8p23F;
  return std::clamp(steps + kShift - kShift, -limit, limit - 1);
}

// The scale with the least squared error, as bf16. Errors count by the square of their weight:
// clipping the large ones would lower the plain error, but costs a language model more. Each trial
// puts the weight of largest magnitude near one end of the range, and then fits the scale to the
// numbers that it gets.
uint16_t BestBlockScale(const WeightBlock& weights, float limit) {
  constexpr std::array<float, 10> kEnds = {-1,     -1.1F,  -1.05F, -0.95F, -0.9F,
                                           -0.85F, 0.825F, 0.875F, 0.925F, 0.975F};
  const float extreme = *std::ranges::max_element(weights, {}, [](float w) { return std::abs(w); });
  if (!std::isnormal(extreme / (2 * limit))) return 0;
  WeightBlock shares;
  std::ranges::transform(weights, shares.begin(), [&](float w) { return w / extreme; });
  float best_gain = 0;
  float best_fit = 0;
  for (const float end : kEnds) {
    float correlation = 0;
    float energy = 0;
    for (const float share : shares) {
      const float number = NearestNumber(share * end * limit, limit);
      correlation += share * share * number * share;
      energy += share * share * number * number;
    }
    if (const float gain = correlation * correlation / energy; gain > best_gain) {
      best_gain = gain;
      best_fit = correlation / energy;
    }
  }
  return FloatToBFloat16(best_fit * extreme);
}

struct QuantizedMatrix {
  // Nothing if a weight is not finite. Row n of the result is column n of `matrix` if `by_columns`.
  static std::optional<QuantizedMatrix> Of(const Tensor& matrix, bool by_columns, int64_t bits) {
    const auto limit = static_cast<float>(1 << (bits - 1));
    const int64_t rows = matrix.dims()[by_columns ? 1 : 0];
    const int64_t depth = matrix.dims()[by_columns ? 0 : 1];
    const int64_t blocks = CeilDivide(depth, kInt4Block);
    Tensor packed = Tensor::Zeros(DataType::kU8, {rows, blocks * kInt4Block * bits / 8});
    Tensor scales = Tensor::Allocate(DataType::kBF16, {rows, blocks});
    for (int64_t i = 0; i < rows * blocks; ++i) {
      const int64_t row = by_columns ? i % rows : i / blocks;
      const int64_t block = by_columns ? i / rows : i % blocks;
      WeightBlock weights{};
      for (int64_t k = block * kInt4Block; k < std::min(depth, (block + 1) * kInt4Block); ++k) {
        weights[k % kInt4Block] =
            matrix.data<float>()[by_columns ? k * rows + row : row * depth + k];
      }
      if (!std::ranges::all_of(weights, [](float w) { return std::isfinite(w); })) return {};
      const int64_t place = row * blocks + block;
      const float scale =
          BFloat16ToFloat(scales.mutable_data<uint16_t>()[place] = BestBlockScale(weights, limit));
      for (int64_t k = 0; k < kInt4Block; ++k) {
        const int number =
            static_cast<int>(limit + (scale != 0 ? NearestNumber(weights[k] / scale, limit) : 0));
        const int64_t bit = (place * kInt4Block + k) * bits;
        packed.mutable_data<uint8_t>()[bit / 8] |= number << bit % 8;
      }
    }
    return QuantizedMatrix{
        {.bits = bits, .block_size = kInt4Block, .depth = depth}, packed, scales};
  }

  bool operator==(const QuantizedMatrix& other) const {
    return format.depth == other.format.depth &&
           weights.Load().bytes().view() == other.weights.Load().bytes().view() &&
           scales.Load().bytes().view() == other.scales.Load().bytes().view();
  }

  BlockFormat format;
  Constant weights;
  Constant scales;
};

class Int4Rewriter {
 public:
  enum class Nodes : uint8_t { kProducts, kTables };

  absl::StatusOr<Graph> Rewrite(const Graph& source, Nodes nodes) {
    STROP_ASSIGN_OR_RETURN(Graph graph, CopyGraph(source));
    for (auto next = graph.nodes().begin(); next != graph.nodes().end();) {
      Node& node = *next++;
      Subgraphs subgraphs = SubgraphsOf(node);
      for (auto& subgraph : subgraphs) {
        STROP_ASSIGN_OR_RETURN(Graph inner, Rewrite(*subgraph, nodes));
        subgraph = std::make_shared<const Graph>(std::move(inner));
      }
      node.params = WithSubgraphs(node.params, std::move(subgraphs));
      Patch patch(graph, node);
      nodes == Nodes::kProducts ? RewriteProduct(node, patch) : RewriteTable(node, patch);
      STROP_RETURN_IF_ERROR(patch.status());
      patch.Commit();
    }
    return CopyGraph(graph);
  }

  int count() const { return static_cast<int>(distinct_.size()); }

 private:
  static bool IsLargeMatrix(const Value* value) {
    return value->constant && value->type.element == DataType::kF32 && value->rank() == 2 &&
           value->constant.count() >= kFewestInt4Weights &&
           std::ranges::min(value->constant.dims()) >= kInt4Block;
  }

  void RewriteProduct(const Node& node, Patch& patch) {
    const GemmParams* gemm = node.As(op::kGemm);
    if (gemm == nullptr && !node.Is(op::kMatMul)) return;
    if (!IsLargeMatrix(node.input(kWeightsInput)) || !node.op->weight_channels(node)) return;
    if (gemm != nullptr && (gemm->alpha != 1 || gemm->trans_a)) return;
    const Constant& weights = node.input(kWeightsInput)->constant;
    // A transform or a filter bank is no learned layer, and must stay exact.
    if (AreDesignedFilters(weights)) return;
    const std::optional<QuantizedMatrix> matrix =
        QuantizedMatrix::Of(weights.Load(), gemm == nullptr || !gemm->trans_b, 4);
    if (!matrix) return;
    const QuantizedMatrix& kept = Keep(*matrix);
    patch.Replace(patch.Add(op::kBlockMatMul,
                            {node.input(0), patch.AddConstant(kept.weights), node.input(kBiasInput),
                             node.input(kResidualInput), patch.AddConstant(kept.scales)},
                            {.format = kept.format,
                             .input_quantization = InputQuantization::kBlocks,
                             .activation = node.params.Get<Activation>()}));
  }

  // A table of its own gets 8 bits: only a few rows are read, and it may hold positions or angles.
  void RewriteTable(const Node& node, Patch& patch) {
    const GatherParams* gather = node.As(op::kGather);
    if (gather == nullptr || !IsLargeMatrix(node.input(0)) || WrapAxis(gather->axis, 2) != 0)
      return;
    const Tensor table = node.input(0)->constant.Load();
    // A mask would swamp the numbers that share its block, and a table of indices must stay exact.
    constexpr float kSmallestMask = 8192;
    if (std::any_of(table.data<float>(), table.data<float>() + table.count(),
                    [](float w) { return std::abs(w) >= kSmallestMask; }) ||
        AreDesignedFilters(node.input(0)->constant)) {
      return;
    }
    const auto has_its_shape = [&](const QuantizedMatrix& other) {
      return table.dims() == Dims{other.weights.dims()[0], other.format.depth};
    };
    std::optional<QuantizedMatrix> matrix;
    if (std::ranges::any_of(distinct_, has_its_shape))
      matrix = QuantizedMatrix::Of(table, false, 4);
    if (!matrix || std::ranges::count(distinct_, *matrix) == 0) {
      matrix = QuantizedMatrix::Of(table, false, 8);
    }
    if (!matrix) return;
    const QuantizedMatrix& kept = Keep(*matrix);
    patch.Replace(patch.Add(op::kBlockDequantize,
                            {node.input(1), patch.AddConstant(kept.weights), nullptr, nullptr,
                             patch.AddConstant(kept.scales)},
                            {kept.format}));
  }

  // Equal matrices become one, even if the model holds one of them transposed.
  const QuantizedMatrix& Keep(const QuantizedMatrix& matrix) {
    const auto found = std::ranges::find(distinct_, matrix);
    return found != distinct_.end() ? *found : distinct_.emplace_back(matrix);
  }

  std::vector<QuantizedMatrix> distinct_;
};

}  // namespace

absl::StatusOr<int> QuantizeWeightsToInt4(ModelDefinition& model) {
  using enum Int4Rewriter::Nodes;
  Int4Rewriter rewriter;
  for (const auto nodes : {kProducts, kTables}) {
    for (Signature& signature : model.signatures) {
      STROP_ASSIGN_OR_RETURN(signature.graph, rewriter.Rewrite(signature.graph, nodes));
    }
  }
  return rewriter.count();
}

}  // namespace strop
