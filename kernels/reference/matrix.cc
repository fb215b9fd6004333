#include "schema/ops/matrix.h"

#include "kernels/core/binder.h"
#include "kernels/reference/reference.h"
#include "schema/ops/activation.h"

namespace strop {
namespace {

struct ReferenceGemm {
  GemmShape shape;
  Activation activation;
};

// Integers are summed as uint64_t, which wraps as they should whatever their sign.
template <typename Wide>
void MultiplyMatrices(const ReferenceGemm& gemm, const KernelCall& call, Region region) {
  const auto& [shape, activation] = gemm;
  const ElementReader<Wide> a = call.Read<Wide>(0);
  const ElementReader<Wide> b = call.Read<Wide>(1);
  for (int64_t i = region.begin; i < region.end; ++i) {
    const int64_t column = i % shape.n;
    const int64_t row = i / shape.n % shape.m;
    const Dims batch = IndexAt(i / shape.n / shape.m, shape.batch);
    const int64_t a_start = OffsetOf(batch, shape.a.batch) + row * shape.a.row;
    const int64_t b_start = OffsetOf(batch, shape.b.batch) + column * shape.b.column;
    Wide sum = 0;
    for (int64_t k = 0; k < shape.k; ++k) {
      sum += a[a_start + k * shape.a.column] * b[b_start + k * shape.b.row];
    }
    sum *= static_cast<Wide>(shape.alpha);
    // With beta 0 the bias is not read, so NaN in it does no harm.
    if (call.has_input(kBiasInput) && shape.beta != 0) {
      sum += static_cast<Wide>(shape.beta) *
             call.Read<Wide>(kBiasInput)[row * shape.bias.row + column * shape.bias.column];
    }
    if (call.has_input(kResidualInput)) sum += call.Read<Wide>(kResidualInput)[i];
    if constexpr (std::is_floating_point_v<Wide>) sum = activation.Apply(sum);
    call.Write<Wide>().Set(i, sum);
  }
}

absl::Status BindReferenceGemm(const Problem& problem, Binder& binder) {
  const auto* gemm =
      binder.Keep(ReferenceGemm{GemmShape::Of(problem), problem.params.Get<Activation>()});
  const GemmShape& shape = gemm->shape;
  if (!IsInteger(problem.input().type)) {
    binder.AddPhase<MultiplyMatrices<double>>(gemm, problem.output().count(), shape.k);
    return absl::OkStatus();
  }
  if (shape.alpha != 1 || (shape.beta != 1 && shape.beta != 0) || gemm->activation) {
    return Unsupported("alpha, beta and activations need float matrices");
  }
  binder.AddPhase<MultiplyMatrices<uint64_t>>(gemm, problem.output().count(), shape.k);
  return absl::OkStatus();
}

}  // namespace

void AddReferenceMatrixKernels(KernelList& kernels) {
  kernels.push_back({.op = op::kGemm, .bind = BindReferenceGemm});
  kernels.push_back({.op = op::kMatMul, .bind = BindReferenceGemm});
}

}  // namespace strop
