
#include "schema/ops/matrix.h"

#include "schema/ops/families.h"
#include "schema/ops/registry.h"
#include "schema/ops/shape_rules.h"

namespace strop {
namespace {

absl::Status FinishGemmInference(Inference& node, const Dim& a_inner, const Dim& b_inner,
                                 Shape output) {
  if (Differ(a_inner, b_inner)) {
    return Invalid("matrices of shapes ", ToString(node.shape(0)), " and ", ToString(node.shape(1)),
                   " cannot be multiplied: ", a_inner.ToString(), " is not ", b_inner.ToString());
  }
  if (node.has_input(kResidualInput)) {
    STROP_RETURN_IF_ERROR(CheckShape(node.shape(kResidualInput), output, "the residual"));
  }
  node.SetShape(std::move(output));
  return absl::OkStatus();
}

absl::Status InferGemm(Inference& node) {
  if (node.rank(0) != 2 || node.rank(1) != 2) {
    return Invalid("it needs two matrices, and has the shapes ", ToString(node.shape(0)), " and ",
                   ToString(node.shape(1)));
  }
  const int row = node.params<GemmParams>().trans_a ? 1 : 0;
  const int column = node.params<GemmParams>().trans_b ? 0 : 1;
  Shape output = {node.shape(0)[row], node.shape(1)[column]};
  if (node.has_input(kBiasInput)) {
    STROP_RETURN_IF_ERROR(CheckBroadcastsTo(node.shape(kBiasInput), output, "the bias"));
  }
  return FinishGemmInference(node, node.shape(0)[1 - row], node.shape(1)[1 - column],
                             std::move(output));
}

// A vector has no batch axes, and no row (or column) axis in the result.
template <typename Sizes>
Sizes BatchAxes(const Sizes& sizes) {
  return Sizes(sizes.begin(), sizes.end() - std::min<size_t>(2, sizes.size()));
}

absl::Status InferMatMul(Inference& node) {
  const Shape& a = node.shape(0);
  const Shape& b = node.shape(1);
  if (a.empty() || b.empty()) return Invalid("an input is a scalar");
  STROP_ASSIGN_OR_RETURN(Shape output, Broadcast(BatchAxes(a), BatchAxes(b)));
  if (a.size() > 1) output.push_back(a[a.size() - 2]);
  if (b.size() > 1) output.push_back(b.back());
  if (node.has_input(kBiasInput)) {
    STROP_RETURN_IF_ERROR(
        CheckShape(node.shape(kBiasInput), {b.size() > 1 ? b.back() : 1}, "the bias"));
  }
  return FinishGemmInference(node, a.back(), b[b.size() > 1 ? b.size() - 2 : 0], std::move(output));
}

double GemmOperations(const Problem& problem) {
  return 2.0 * static_cast<double>(problem.output().count()) *
         static_cast<double>(GemmShape::Of(problem).k);
}

std::optional<WeightChannels> GemmChannels(const Node& node) {
  const std::optional<Dims> dims = node.input(kWeightsInput)->dims();
  if (!dims || node.output()->rank() < 0) return std::nullopt;
  const WeightChannels channels = node.params.Get<GemmParams>().trans_b
                                      ? WeightChannels{.channels = (*dims)[0], .inner = (*dims)[1]}
                                      : WeightChannels{.outer = (*dims)[0], .channels = (*dims)[1]};
  const Value* bias = node.input(kBiasInput);
  if (node.params.Get<GemmParams>().beta != 1 ||
      (bias && bias->dims() != Dims{channels.channels})) {
    return std::nullopt;
  }
  return channels;
}

std::optional<WeightChannels> MatMulChannels(const Node& node) {
  const std::optional<Dims> dims = node.input(kWeightsInput)->dims();
  if (!dims || dims->size() < 2 || node.output()->rank() < 0) return std::nullopt;
  return WeightChannels{.outer = ElementCount(DimSpan(*dims).first(dims->size() - 1)),
                        .channels = dims->back(),
                        .output_axis = node.output()->rank() - 1};
}

GemmShape ShapeOfGemm(const Problem& problem) {
  const auto strides_of = [](const Dims& dims, bool transposed) {
    return transposed ? GemmShape::Strides{{}, 1, dims[1]} : GemmShape::Strides{{}, dims[1], 1};
  };
  const auto& params = problem.params.Get<GemmParams>();
  GemmShape shape{.m = problem.output().dims[0],
                  .n = problem.output().dims[1],
                  .k = problem.input(0).dims[params.trans_a ? 0 : 1],
                  .a = strides_of(problem.input(0).dims, params.trans_a),
                  .b = strides_of(problem.input(1).dims, params.trans_b),
                  .alpha = params.alpha,
                  .beta = params.beta};
  if (problem.has_input(kBiasInput)) {
    const Dims strides = BroadcastStrides(problem.input(kBiasInput).dims, problem.output().dims);
    shape.bias = {{}, strides[0], strides[1]};
  }
  return shape;
}

GemmShape ShapeOfMatMul(const Problem& problem) {
  const Dims& a = problem.input(0).dims;
  const Dims& b = problem.input(1).dims;
  const Dims& y = problem.output().dims;
  GemmShape shape{
      .batch = Dims(y.begin(), y.end() - (a.size() > 1 ? 1 : 0) - (b.size() > 1 ? 1 : 0)),
      .m = a.size() > 1 ? a[a.size() - 2] : 1,
      .n = b.size() > 1 ? b.back() : 1,
      .k = a.back(),
      .bias = {.column = 1}};
  shape.a = {.row = shape.k, .column = 1};
  shape.b = {.row = shape.n, .column = 1};
  if (ElementCount(BatchAxes(b)) == 1) {
    shape.m *= ElementCount(shape.batch);
    shape.batch.clear();
    return shape;
  }
  shape.a.batch = BroadcastStrides(BatchAxes(a), shape.batch);
  shape.b.batch = BroadcastStrides(BatchAxes(b), shape.batch);
  for (int64_t& stride : shape.a.batch) stride *= shape.m * shape.k;
  for (int64_t& stride : shape.b.batch) stride *= shape.k * shape.n;
  return shape;
}

}  // namespace

GemmShape GemmShape::Of(const Problem& problem) {
  return problem.Is(op::kGemm) ? ShapeOfGemm(problem) : ShapeOfMatMul(problem);
}

void DefineMatrixOps(OpList& ops) {
  OpDef def{.id = op::kMatMul,
            .signature = "N N N? N? -> N",
            .infer = InferMatMul,
            .operations = GemmOperations,
            .flushes_subnormals = true,
            .weight_channels = MatMulChannels};
  ops.push_back(def);

  def.id = op::kGemm;
  def.infer = InferGemm;
  def.weight_channels = GemmChannels;
  ops.push_back(def);
}

}  // namespace strop
