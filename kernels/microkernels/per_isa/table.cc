// Fills the table with the microkernels that the linked families of kernels call. The linker drops
// the others. dispatch.cc does the same for those that have rows of their own in list.h.
#include "kernels/microkernels/per_isa/vector.h"
#include "schema/support/family.h"

namespace strop::simd::STROP_SIMD_ISA {
namespace {

consteval bool UsedBy(auto... families) { return (IsLinked(families) || ...); }

}  // namespace

void AddMicrokernels(MicrokernelTable& ukernels) {
  static_assert(kTableRow.lanes == kLanes);
  // A replay applies the slopes of a narrow convolution with it.
  if constexpr (UsedBy("simd/chain", "simd/long_functions", "simd/channel_norms", "simd/fibers",
                       "simd/squeeze_excite", "simd/products")) {
    AddArithmetic(ukernels);
  }
  if constexpr (UsedBy("simd/products", "simd/chain", "simd/long_functions", "simd/recurrent")) {
    AddActivationsAndStaging(ukernels);
  }
  AddPeakProbes(ukernels);
  if constexpr (UsedBy("simd/products")) AddGemmSmallN(ukernels);
  if constexpr (UsedBy("simd/blocks")) AddBlockFloats(ukernels);
  if constexpr (!HWY_ARCH_ARM && UsedBy("simd/products")) AddGemv(ukernels);
  if constexpr (HWY_ARCH_X86 && UsedBy("simd/quantized_products")) AddRowSums(ukernels);
  if constexpr (!HWY_ARCH_ARM && UsedBy("simd/quantized_products")) AddWideningGemm(ukernels);
  if constexpr (UsedBy("simd/winograd", "simd/half_winograd")) AddWinograd(ukernels);
  if constexpr (UsedBy("simd/winograd_1d")) AddWinograd1d(ukernels);
  if constexpr (UsedBy("simd/narrow_weights")) AddNarrowWeights(ukernels);
  if constexpr (UsedBy("simd/pooling")) AddPooling(ukernels);
  if constexpr (UsedBy("simd/pooling") && UsedBy("operators/quantized"))
    AddQuantizedPooling(ukernels);
  if constexpr (UsedBy("simd/rows")) AddSoftmaxAndLayerNorm(ukernels);
  if constexpr (UsedBy("simd/attention")) {
    AddAttentionRows(ukernels);
    AddAttentionPanels(ukernels);
  }
  if constexpr (UsedBy("simd/rotary")) AddRotary(ukernels);
  if constexpr (UsedBy("simd/bytes", "simd/rows", "simd/quantized_products", "simd/resize")) {
    AddQuantizedElementwise(ukernels);
  }
  if constexpr (UsedBy("simd/dynamic_products", "simd/dynamic_depthwise", "simd/dynamic_lstm")) {
    AddActivationsAndStaging(ukernels);
    AddQuantizedElementwise(ukernels);
    AddDynamicQuantization(ukernels);
  }
  if constexpr (HWY_ARCH_X86 && UsedBy("onednn/all")) AddRequantizeSums(ukernels);
  // A fused chain may hold a logarithm, an error function or a sine.
  if constexpr (UsedBy("simd/long_functions", "simd/channel_norms") ||
                (UsedBy("simd/chain") && UsedBy("operators/chain"))) {
    AddTranscendentals(ukernels);
  }
  if constexpr (UsedBy("simd/fibers", "simd/channel_norms", "simd/squeeze_excite"))
    AddReductions(ukernels);
  if constexpr (UsedBy("simd/fibers") && UsedBy("operators/normalizations")) AddRescaling(ukernels);
  if constexpr (HWY_ARCH_X86 && UsedBy("simd/cast")) AddCasts(ukernels);
  if constexpr (UsedBy("simd/fourier")) AddFft(ukernels);
  // A replay blends with it where the plan has Eigen's kernel too.
  if constexpr (UsedBy("simd/resize", "eigen/resize", "simd/channel_norms")) {
    AddResizeAndNorm(ukernels);
  }
}

}  // namespace strop::simd::STROP_SIMD_ISA
