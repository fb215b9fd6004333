#include "schema/ops/matrix.h"

#include "kernels/core/output_sample.h"
#include "kernels/reference/reference.h"
#include "schema/ops/activation.h"

namespace strop {
namespace {

// Integers are summed as uint64_t, which wraps as they should whatever their sign.
template <typename Wide>
void MultiplyMatrices(const KernelCall& call, const GemmShape& shape) {
  const Activation activation = call.params<Activation>();
  const ElementReader<Wide> a = call.Read<Wide>(0);
  const ElementReader<Wide> b = call.Read<Wide>(1);
  ForEachOutput(call, shape.k, [&](Share share) {
    for (int64_t i = share.begin; i < share.end; ++i) {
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
  });
}

absl::StatusOr<Kernel> PrepareReferenceGemm(const Problem& problem, WeightCache& /*weights*/) {
  const GemmShape shape = GemmShape::Of(problem);
  const bool integers = IsInteger(problem.input().type);
  if (integers && (shape.alpha != 1 || (shape.beta != 1 && shape.beta != 0) ||
                   problem.params.Get<Activation>())) {
    return Unsupported("alpha, beta and activations need float matrices");
  }
  const auto multiply = integers ? MultiplyMatrices<uint64_t> : MultiplyMatrices<double>;
  return Kernel{.run = [=](const KernelCall& call) {
    multiply(call, shape);
    return absl::OkStatus();
  }};
}

}  // namespace

void AddReferenceMatrixKernels(KernelList& kernels) {
  kernels.push_back({.op = op::kGemm, .prepare = PrepareReferenceGemm});
  kernels.push_back({.op = op::kMatMul, .prepare = PrepareReferenceGemm});
}

}  // namespace strop
