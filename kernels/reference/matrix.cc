#include "schema/ops/matrix.h"

#include "kernels/core/output_sample.h"
#include "kernels/reference/reference.h"
#include "schema/ops/activation.h"

namespace strop {
namespace {

// Integers are summed as uint64_t, which wraps as they should whatever their sign.
template <typename Wide>
void MultiplyMatrices(const KernelCall& call, const MatrixProduct& product) {
  const Activation activation = call.params<Activation>();
  const ElementReader<Wide> a = call.Read<Wide>(0);
  const ElementReader<Wide> b = call.Read<Wide>(1);
  ForEachOutput(call, product.k, [&](Share share) {
    for (int64_t i = share.begin; i < share.end; ++i) {
      const int64_t column = i % product.n;
      const int64_t row = i / product.n % product.m;
      const Dims batch = IndexAt(i / product.n / product.m, product.batch);
      const int64_t a_start = OffsetOf(batch, product.a.batch) + row * product.a.row;
      const int64_t b_start = OffsetOf(batch, product.b.batch) + column * product.b.column;
      Wide sum = 0;
      for (int64_t k = 0; k < product.k; ++k) {
        sum += a[a_start + k * product.a.column] * b[b_start + k * product.b.row];
      }
      sum *= static_cast<Wide>(product.alpha);
      // With beta 0 the bias is not read, so NaN in it does no harm.
      if (call.has_input(kBiasInput) && product.beta != 0) {
        sum += static_cast<Wide>(product.beta) *
               call.Read<Wide>(kBiasInput)[row * product.bias.row + column * product.bias.column];
      }
      if (call.has_input(kResidualInput)) sum += call.Read<Wide>(kResidualInput)[i];
      if constexpr (std::is_floating_point_v<Wide>) sum = activation.Apply(sum);
      call.Write<Wide>().Set(i, sum);
    }
  });
}

absl::StatusOr<Kernel> PrepareReferenceProduct(const Problem& problem, WeightCache& /*weights*/) {
  const MatrixProduct product = MatrixProduct::Of(problem);
  const bool integers = IsInteger(problem.input().type);
  if (integers && (product.alpha != 1 || (product.beta != 1 && product.beta != 0) ||
                   problem.params.Get<Activation>())) {
    return Unsupported("alpha, beta and activations need float matrices");
  }
  const auto multiply = integers ? MultiplyMatrices<uint64_t> : MultiplyMatrices<double>;
  return Kernel{.run = [=](const KernelCall& call) {
    multiply(call, product);
    return absl::OkStatus();
  }};
}

}  // namespace

void AddReferenceMatrixKernels(KernelList& kernels) {
  kernels.push_back({.op = op::kGemm, .prepare = PrepareReferenceProduct});
  kernels.push_back({.op = op::kMatMul, .prepare = PrepareReferenceProduct});
}

}  // namespace strop
