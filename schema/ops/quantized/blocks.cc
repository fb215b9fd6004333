#include "schema/ops/quantized/blocks.h"

#include <cstring>
#include <limits>

#include "schema/ops/matrix.h"
#include "schema/ops/movement/indexing.h"
#include "schema/ops/quantized/quantized.h"
#include "schema/ops/shape_rules.h"

namespace strop {
namespace {

absl::StatusOr<DataType> BlockOutputType(const Node& node, int /*output*/) {
  const auto& format = node.params.Get<BlockFormat>();
  constexpr int64_t kLongestRow = std::numeric_limits<int32_t>::max();
  if ((format.bits != 2 && format.bits != 4 && format.bits != 8) ||
      std::min(format.block_size, format.depth) < 1 ||
      std::max(format.block_size, format.depth) > kLongestRow) {
    return Invalid("rows of ", format.depth, " numbers of ", format.bits,
                   " bits cannot be cut into blocks of ", format.block_size);
  }
  const Value* zero_points = node.input(kBlockZeroPointsInput);
  const DataType stored = format.is_signed ? DataType::kI8 : DataType::kU8;
  if (node.input(kWeightsInput)->type.element != DataType::kU8 ||
      (zero_points != nullptr && zero_points->type.element != stored &&
       !IsFloat(zero_points->type.element))) {
    return Invalid("the weights must be uint8, and the zero points ", NameOf(stored), " or floats");
  }
  return DataType::kF32;
}

absl::Status CheckBlockWeights(const Inference& node) {
  const auto& format = node.params<BlockFormat>();
  const Shape& weights = node.shape(kWeightsInput);
  const int64_t row_bytes = CeilDivide(format.depth * format.bits, int64_t{8});
  if (weights.size() != 2 || (Dim(row_bytes - 1) - weights[1]).IsNonNegative()) {
    return Invalid("the weights have the shape ", ToString(weights), ", and need rows of ",
                   row_bytes, " bytes");
  }
  const Shape per_block = {weights[0], format.blocks()};
  STROP_RETURN_IF_ERROR(CheckShape(node.shape(kBlockScalesInput), per_block, "the scales"));
  return node.has_input(kBlockZeroPointsInput)
             ? CheckShape(node.shape(kBlockZeroPointsInput), per_block, "the zero points")
             : absl::OkStatus();
}

absl::Status InferBlockMatMul(Inference& node) {
  STROP_RETURN_IF_ERROR(CheckBlockWeights(node));
  const int64_t depth = node.params<BlockFormat>().depth;
  Shape shape = node.shape();
  if (shape.empty() || Differ(shape.back(), depth)) {
    return Invalid("an input of shape ", ToString(shape), " cannot be multiplied by weights of ",
                   depth, " rows");
  }
  shape.back() = node.shape(kWeightsInput)[0];
  if (node.has_input(kBiasInput)) {
    STROP_RETURN_IF_ERROR(CheckShape(node.shape(kBiasInput), {shape.back()}, "the bias"));
  }
  if (node.has_input(kResidualInput)) {
    STROP_RETURN_IF_ERROR(CheckShape(node.shape(kResidualInput), shape, "the residual"));
  }
  node.SetShape(std::move(shape));
  return absl::OkStatus();
}

absl::Status InferBlockDequantize(Inference& node) {
  STROP_RETURN_IF_ERROR(CheckBlockWeights(node));
  Shape shape = node.has_input(0) ? node.shape() : Shape{node.shape(kWeightsInput)[0]};
  shape.emplace_back(node.params<BlockFormat>().depth);
  node.SetShape(std::move(shape));
  return absl::OkStatus();
}

std::optional<WeightChannels> BlockChannels(const Node& node) {
  const std::optional<Dims> dims = node.input(kWeightsInput)->dims();
  if (!dims || node.output()->rank() < 0) return std::nullopt;
  return WeightChannels{
      .channels = (*dims)[0], .inner = (*dims)[1], .output_axis = node.output()->rank() - 1};
}

}  // namespace

Constant PackedRows(const Constant& numbers, int64_t bits, bool transposed) {
  const int64_t rows = numbers.dims()[transposed ? 1 : 0];
  const int64_t depth = numbers.dims()[transposed ? 0 : 1];
  const int64_t row_bytes = CeilDivide(depth * bits, int64_t{8});
  if (bits == 8 && !transposed && numbers.type() == DataType::kU8) return numbers;
  const auto pack = [=](absl::Span<const Tensor> sources, Tensor& result) {
    // A transposed matrix is read in strips of one cache line.
    const int64_t strip = transposed ? 64 : 1;
    const int64_t row_step = transposed ? 1 : depth;
    const int64_t k_step = transposed ? rows : 1;
    const auto* from = sources[0].data<uint8_t>();
    auto* to = result.mutable_data<uint8_t>();
    std::memset(to, 0, result.count());
    for (int64_t first = 0; first < rows; first += strip) {
      for (int64_t k = 0; k < depth; ++k) {
        for (int64_t row = first; row < std::min(first + strip, rows); ++row) {
          const int field = from[row * row_step + k * k_step] & ((1 << bits) - 1);
          to[row * row_bytes + (k * bits >> 3)] |= field << (k * bits & 7);
        }
      }
    }
  };
  return Constant::Derived(DataType::kU8, {rows, row_bytes}, {numbers}, pack);
}

void DefineBlockOps(OpList& ops) {
  ops.push_back({.id = op::kBlockMatMul,
                 .signature = "f Z f? f? F X? -> _",
                 .infer = InferBlockMatMul,
                 .output_type = BlockOutputType,
                 .operations =
                     [](const Problem& problem) {
                       return 2 * static_cast<double>(problem.output().count()) *
                              static_cast<double>(problem.input().dims.back());
                     },
                 .flushes_subnormals = true,
                 .weight_channels = BlockChannels,
                 .main_op = [](const Problem&) { return std::string(op::kMatMul.name()); }});
  ops.push_back({.id = op::kBlockDequantize,
                 .signature = "I? Z f? f? F X? -> _",
                 .infer = InferBlockDequantize,
                 .output_type = BlockOutputType,
                 .main_op = [](const Problem& problem) {
                   return std::string(problem.has_input(0) ? op::kGather.name()
                                                           : op::kDequantizeLinear.name());
                 }});
}

}  // namespace strop
