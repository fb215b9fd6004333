#include "kernels/eigen/tap_major_weights.h"

#include "kernels/copy/strided_copy.h"
#include "kernels/core/parallel.h"
#include "kernels/core/weight_cache.h"
#include "kernels/eigen/convolution_shape.h"
#include "schema/ops/activation.h"

namespace strop {
namespace {

struct TapMajorOrder {
  explicit TapMajorOrder(const Problem& problem)
      : element_size(SizeOf(problem.input(kWeightsInput).type)) {
    const ConvolutionShape shape(problem);
    const int64_t per_group = shape.group_in * shape.group_out * shape.taps;
    dims = {shape.taps, shape.group_in, shape.groups, shape.group_out};
    original_strides = problem.op->Computes(op::kConvTranspose)
                           ? Dims{1, shape.group_out * shape.taps, per_group, shape.taps}
                           : Dims{1, shape.taps, per_group, shape.group_in * shape.taps};
  }

  StridedCopy Packing() const { return {element_size, dims, original_strides, DenseStrides(dims)}; }
  StridedCopy Unpacking() const {
    return {element_size, dims, DenseStrides(dims), original_strides};
  }

  size_t element_size;
  Dims dims;
  Dims original_strides;
};

void PackComputedWeights(const StridedCopy& packing, const KernelCall& call, Region tiles) {
  packing.Run(call.In(kWeightsInput), call.scratch, tiles);
}

void CopyOnThreads(const StridedCopy& copy, const void* source, void* target) {
  ParallelFor(copy.tiles(), copy.tile_cost(),
              [&](Region tiles) { copy.Run(source, target, tiles); });
}

}  // namespace

absl::StatusOr<CompiledKernel> TapMajorWeights::Compile(const Problem& problem,
                                                        const Target& /*target*/,
                                                        WeightCache& cache) {
  const Operand& weights = problem.input(kWeightsInput);
  if (!weights.constant) return CompiledKernel();
  const TapMajorOrder order(problem);
  const int64_t groups = problem.params.Get<ConvGeometry>().group;
  const Bytes packed =
      cache.Pack(weights.constant, absl::StrCat("tap-major ", problem.op->name(), groups),
                 weights.byte_size(), [&](const Tensor& plain, std::byte* out) {
                   CopyOnThreads(order.Packing(), plain.data(), out);
                 });
  cache.OfferUnpacker(weights.constant, [=](absl::Span<const Tensor> /*none*/, Tensor& plain) {
    CopyOnThreads(order.Unpacking(), packed.data(), plain.mutable_data());
  });
  return CompiledKernel{.data = packed.shared(), .packed_inputs = 1 << kWeightsInput};
}

TapMajorWeights::TapMajorWeights(const Problem& problem, Binder& binder) {
  const Operand& weights = problem.input(kWeightsInput);
  if (weights.constant) {
    constant_ = &binder.compiled<std::byte>();
    return;
  }
  const auto* packing = binder.Keep(TapMajorOrder(problem).Packing());
  binder.AddScratch(weights.byte_size());
  binder.AddPhase<PackComputedWeights>(packing, packing->tiles(), packing->tile_cost());
}

}  // namespace strop
