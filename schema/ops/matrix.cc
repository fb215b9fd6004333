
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
Shape BatchAxes(const Shape& sizes) {
  return Shape(sizes.begin(), sizes.end() - std::min<size_t>(2, sizes.size()));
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

void ReadGemmShape(const Problem& problem, GemmShape& shape) {
  const auto set_strides = [](const Dims& dims, bool transposed, GemmShape::Strides& strides) {
    strides.row = transposed ? 1 : dims[1];
    strides.column = transposed ? dims[1] : 1;
  };
  const auto& params = problem.params.Get<GemmParams>();
  shape.m = problem.output().dims[0];
  shape.n = problem.output().dims[1];
  shape.k = problem.input(0).dims[params.trans_a ? 0 : 1];
  set_strides(problem.input(0).dims, params.trans_a, shape.a);
  set_strides(problem.input(1).dims, params.trans_b, shape.b);
  shape.alpha = params.alpha;
  shape.beta = params.beta;
  if (problem.has_input(kBiasInput)) {
    const Dims strides = BroadcastStrides(problem.input(kBiasInput).dims, problem.output().dims);
    shape.bias.row = strides[0];
    shape.bias.column = strides[1];
  }
}

void ReadMatMulShape(const Problem& problem, GemmShape& shape) {
  const DimSpan a = problem.input(0).dims;
  const DimSpan b = problem.input(1).dims;
  const DimSpan y = problem.output().dims;
  const DimSpan batch = y.first(y.size() - (a.size() > 1 ? 1 : 0) - (b.size() > 1 ? 1 : 0));
  const auto batch_of = [](DimSpan dims) {
    return dims.first(dims.size() - std::min<size_t>(2, dims.size()));
  };
  shape.m = a.size() > 1 ? a[a.size() - 2] : 1;
  shape.n = b.size() > 1 ? b.back() : 1;
  shape.k = a.back();
  shape.a.row = shape.k;
  shape.b.row = shape.n;
  shape.a.column = shape.b.column = shape.bias.column = 1;
  if (ElementCount(batch_of(b)) == 1) {
    shape.m *= ElementCount(batch);
    return;
  }
  for (const int64_t size : batch) shape.batch.push_back(size);
  for (const int64_t stride : BroadcastStrides(batch_of(a), batch)) {
    shape.a.batch.push_back(stride * shape.m * shape.k);
  }
  for (const int64_t stride : BroadcastStrides(batch_of(b), batch)) {
    shape.b.batch.push_back(stride * shape.k * shape.n);
  }
}

}  // namespace

GemmShape GemmShape::Of(const Problem& problem) {
  GemmShape shape;
  (problem.Is(op::kGemm) ? ReadGemmShape : ReadMatMulShape)(problem, shape);
  return shape;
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
