#include "schema/ops/matrix.h"

#include "kernels/onednn/primitive.h"
#include "schema/ops/activation.h"

namespace strop::onednn {
namespace {

memory::desc MatrixDesc(DataType type, const GemmShape& shape, const GemmShape::Strides& strides,
                        int64_t rows, int64_t columns) {
  Dims dims(shape.batch.begin(), shape.batch.end());
  for (size_t i = 0; i < dims.size(); ++i) {
    if (strides.batch[i] == 0) dims[i] = 1;
  }
  dims.insert(dims.end(), {rows, columns});
  Dims dense = DenseStrides(dims);
  if (strides.column != 1 && columns > 1) {
    dense[dims.size() - 2] = 1;
    dense[dims.size() - 1] = rows;
  }
  return StridedDesc(type, dims, dense);
}

}  // namespace

absl::StatusOr<Description> DescribeGemm(const Problem& problem, const Target& /*target*/,
                                         const memory::desc* packed) {
  const GemmShape shape = GemmShape::Of(problem);
  if (shape.alpha != 1) return Unsupported("alpha is not 1");
  const DataType type = problem.input().type;
  Dims result(shape.batch.begin(), shape.batch.end());
  result.insert(result.end(), {shape.m, shape.n});
  const DataType weight_type = problem.input(kWeightsInput).type;
  const memory::desc weights = MatrixDesc(weight_type, shape, shape.b, shape.k, shape.n);
  GemmTensors tensors{MatrixDesc(type, shape, shape.a, shape.m, shape.k),
                      weights,
                      {},
                      StridedDesc(SumsOf(problem).type, result, DenseStrides(result))};
  if (problem.input(kWeightsInput).constant && shape.batch.empty()) {
    tensors.weights = packed != nullptr ? *packed : AnyDesc(weight_type, {shape.k, shape.n});
  }
  if (problem.has_input(kBiasInput)) {
    if (shape.beta != 1 || problem.input(kBiasInput).count() != shape.n || shape.bias.row != 0) {
      return Unsupported("the bias is not one unscaled number per column");
    }
    Dims bias(result.size(), 1);
    bias.back() = shape.n;
    tensors.bias = StridedDesc(type, bias, DenseStrides(bias));
  }
  return Description{DescribeMatMul(tensors, AttributesFor(problem)), weights};
}

void AddMatrixKernels(KernelList& kernels) {
  for (const OpId op : OpIds{op::kGemm, op::kMatMul}) {
    AddInBothPrecisions(DefineKernel<DescribeGemm>(op, {}), kernels);
  }
}

}  // namespace strop::onednn
