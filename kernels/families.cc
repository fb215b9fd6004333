#include "kernels/families.h"

#include <array>

#include "kernels/eigen/eigen.h"
#include "kernels/eigen/int_f16/converting_kernel.h"
#include "kernels/eigen/math/families.h"
#include "kernels/eigen/movement/movement.h"
#include "kernels/microkernels/dispatch.h"
#include "kernels/onednn/onednn.h"
#include "kernels/reference/math/families.h"
#include "kernels/reference/movement/common.h"
#include "kernels/reference/quantized/lstm_cell.h"
#include "kernels/reference/quantized/quantized.h"
#include "kernels/reference/reference.h"
#include "kernels/simd/simd.h"
#include "schema/ops/registry.h"

namespace strop {
namespace {

template <auto kAdd>
void EigenMath(KernelList& kernels) {
  const size_t first = kernels.size();
  kAdd(kernels);
  for (size_t i = first; i < kernels.size(); ++i) {
    kernels[i].backend = Backend::kEigen;
    kernels[i].types = {DataType::kF32};
  }
}

// A file whose float and quantized kernels each need large microkernels makes two families, so that
// a kernel list can link just one.
enum class Operators : uint8_t { kAll, kFloat, kQuantized };

// Adds nothing on a CPU that Strop has no microkernels for.
void AddSimd(void (*add)(KernelList&), Operators wanted, KernelList& kernels) {
  if (!simd::HasMicrokernels()) return;
  KernelList added;
  add(added);
  for (KernelDef& kernel : added) {
    kernel.backend = Backend::kSimd;
    const OpDef* op = FindOp(kernel.op);
    const Operators kind =
        op != nullptr && op->float_form ? Operators::kQuantized : Operators::kFloat;
    if (wanted == Operators::kAll || wanted == kind) kernels.push_back(kernel);
  }
}

template <auto kAdd, Operators kWanted = Operators::kAll>
void Simd(KernelList& kernels) {
  AddSimd(kAdd, kWanted, kernels);
}

void AddHalfKernels(KernelList& kernels) {
  simd::AddHalfChainKernels(kernels);
  simd::AddHalfPoolingKernels(kernels);
  simd::AddHalfResizeKernel(kernels);
}

}  // namespace

absl::Span<const Family<KernelList>> KernelFamilies() {
  // Users store these names in kernel lists, so they stay when a source file is renamed.
  static constexpr std::array kFamilies = {
      IfListed("reference/attention", AddReferenceAttentionKernel),
      IfListed("reference/blocks", AddReferenceBlockKernels),
      IfListed("reference/broadcast", AddReferenceBroadcastKernels),
      IfListed("reference/chain", AddReferenceChainKernel),
      IfListed("reference/convolution", AddReferenceConvolutionKernels),
      IfListed("reference/copies", AddReferenceCopyKernels),
      IfListed("reference/custom", AddReferenceCustomKernel),
      IfListed("reference/detection", AddReferenceDetectionKernels),
      IfListed("reference/determinant", AddReferenceDeterminantKernel),
      IfListed("reference/dynamic_products", AddReferenceDynamicKernels),
      IfListed("reference/folding", AddReferenceCol2ImUnpoolKernels),
      IfListed("reference/fourier", AddReferenceFourierKernels),
      IfListed("reference/generating", AddReferenceGeneratingKernels),
      IfListed("reference/indexing", AddReferenceIndexingKernels),
      IfListed("reference/matrix", AddReferenceMatrixKernels),
      IfListed("reference/normalizations", AddReferenceNormalizationKernels),
      IfListed("reference/pad", AddReferencePadKernel),
      IfListed("reference/pooling", AddReferencePoolingKernels),
      IfListed("reference/quantized", AddReferenceQuantizedKernels),
      IfListed("reference/quantized_lstm", AddReferenceLstmCellKernel),
      IfListed("reference/quantized_products", AddReferenceQuantizedConvMatMulKernels),
      IfListed("reference/random", AddReferenceRandomKernels),
      IfListed("reference/recurrent", AddReferenceRecurrentKernels),
      IfListed("reference/reductions", AddReferenceReductionKernels),
      IfListed("reference/resize", AddReferenceResizeKernel),
      IfListed("reference/rotary", AddReferenceRotaryKernel),
      IfListed("reference/sampling", AddReferenceSamplingKernels),
      IfListed("reference/selection", AddReferenceSelectionKernels),
      IfListed("reference/squeeze_excite", AddReferenceSqueezeExciteKernel),
      IfListed("reference/top_k", AddReferenceTopKKernel),
      IfListed("reference/transpose", AddReferenceTransposeKernels),
      IfListed("reference/trees", AddReferenceTreeEnsembleKernel),
      IfListed("reference/unary", AddReferenceUnaryKernels),

      IfListed("eigen/arithmetic", EigenMath<AddEigenArithmeticKernels>),
      IfListed("eigen/attention", AddEigenAttentionKernel),
      IfListed("eigen/bf16", AddEigenBFloat16Kernels),
      IfListed("eigen/blocks", AddEigenBlockMatMulKernel),
      IfListed("eigen/cast", AddEigenCastKernel),
      IfListed("eigen/chain", EigenMath<AddEigenChainKernel>),
      IfListed("eigen/convolution", AddEigenConvolutionKernels),
      IfListed("eigen/dynamic_lstm", AddEigenDynamicLstmKernel),
      IfListed("eigen/dynamic_products", AddEigenDynamicProductKernels),
      IfListed("eigen/gather", AddEigenGatherKernel),
      IfListed("eigen/grid_sample", AddEigenGridSampleKernel),
      IfListed("eigen/matrix", AddEigenMatrixKernels),
      IfListed("eigen/normalizations", EigenMath<AddEigenNormalizationKernels>),
      IfListed("eigen/pooling", AddEigenPoolingKernels),
      IfListed("eigen/quantized_pooling", AddEigenQuantizedPoolingKernels),
      IfListed("eigen/quantized_products", AddEigenQuantizedProductKernels),
      IfListed("eigen/recurrent", AddEigenRecurrentKernels),
      IfListed("eigen/reductions", EigenMath<AddEigenReductionKernels>),
      IfListed("eigen/resize", AddEigenResizeKernels),
      IfListed("eigen/softmax", EigenMath<AddEigenSoftmaxKernels>),
      IfListed("eigen/top_k", AddEigenTopKKernel),
      IfListed("eigen/trees", AddEigenTreeEnsembleKernel),
      IfListed("eigen/unary", EigenMath<AddEigenUnaryKernels>),
      IfListed("eigen/typed_elementwise", AddEigenIntF16Kernels),
      IfListed("eigen/typed_quantized", AddEigenQuantizedKernels),
      IfListed("eigen/arg_max", AddEigenInt8ArgMaxKernels),

      IfListed("onednn/all", AddOneDnnKernels),

      // microkernels/per_isa/table.cc says which microkernels each of these needs.
      IfListed("simd/products", Simd<simd::AddConvGemmKernels, Operators::kFloat>),
      IfListed("simd/quantized_products", Simd<simd::AddConvGemmKernels, Operators::kQuantized>),
      IfListed("simd/blocks", Simd<simd::AddBlockKernels>),
      IfListed("simd/depthwise", Simd<simd::AddDepthwiseKernels, Operators::kFloat>),
      IfListed("simd/quantized_depthwise", Simd<simd::AddDepthwiseKernels, Operators::kQuantized>),
      IfListed("simd/dynamic_products", Simd<simd::AddDynamicProductKernels>),
      IfListed("simd/dynamic_depthwise", Simd<simd::AddDynamicDepthwiseKernel>),
      IfListed("simd/dynamic_lstm", Simd<simd::AddDynamicLstmKernel>),
      IfListed("simd/half_products", Simd<simd::AddHalfProductKernels>),
      IfListed("simd/winograd", Simd<simd::AddWinogradKernels>),
      IfListed("simd/half_winograd", Simd<simd::AddHalfWinogradKernel>),
      IfListed("simd/winograd_1d", Simd<simd::AddWinograd1dKernel>),
      IfListed("simd/narrow_weights", Simd<simd::AddNarrowGemmKernels>),
      IfListed("simd/pooling", Simd<simd::AddPoolingKernels>),
      IfListed("simd/cast", Simd<simd::AddCastKernel>),
      IfListed("simd/chain", Simd<simd::AddChainKernels>),
      IfListed("simd/bytes", Simd<simd::AddQuantizedElementwiseKernels>),
      IfListed("simd/rows", Simd<simd::AddSoftmaxLayerNormKernels>),
      IfListed("simd/attention", Simd<simd::AddAttentionKernel>),
      IfListed("simd/rotary", Simd<simd::AddRotaryKernel>),
      IfListed("simd/fibers", Simd<simd::AddReductionKernels>),
      IfListed("simd/squeeze_excite", Simd<simd::AddSqueezeExciteKernels>),
      IfListed("simd/channel_norms", Simd<simd::AddChannelNormKernels>),
      IfListed("simd/long_functions", Simd<simd::AddTranscendentalKernels>),
      IfListed("simd/resize", Simd<simd::AddResizeKernels>),
      IfListed("simd/fourier", Simd<simd::AddFourierKernels>),
      IfListed("simd/halves", Simd<AddHalfKernels>),
      IfListed("simd/widened", Simd<simd::AddWidenedKernels>),
      IfListed("simd/recurrent", Simd<simd::AddRecurrentKernels>),
      IfListed("simd/wide_products", Simd<simd::AddConvGemmInt16Kernels>),
  };
  return kFamilies;
}

}  // namespace strop
