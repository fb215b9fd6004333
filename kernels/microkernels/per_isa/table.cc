// Fills the table with the loops that the linked families of kernels call.
#include "kernels/microkernels/per_isa/vector.h"
#include "schema/support/family.h"

namespace strop::simd::STROP_SIMD_UNIT {
namespace {

consteval bool UsedBy(auto... families) { return (IsLinked(families) || ...); }

}  // namespace

void AddEveryLoop(VectorUnit& unit) {
  unit.lanes = kLanes;
  AddElementwise(unit);
  AddLimitProbes(unit);
  if constexpr (UsedBy("simd/products", "simd/winograd", "simd/attention", "simd/recurrent")) {
    AddFloatProduct(unit);
  }
  if constexpr (UsedBy("simd/products")) AddNarrowProduct(unit);
  if constexpr (UsedBy("simd/quantized_products")) AddIntegerProducts(unit);
  if constexpr (UsedBy("simd/depthwise")) AddFloatDepthwise(unit);
  if constexpr (UsedBy("simd/quantized_depthwise")) AddIntegerDepthwise(unit);
  if constexpr (UsedBy("simd/winograd")) AddWinograd(unit);
  if constexpr (UsedBy("simd/pooling")) AddPooling(unit);
  if constexpr (UsedBy("simd/rows", "simd/attention")) AddRowFunctions(unit);
  if constexpr (UsedBy("simd/bytes", "simd/rows", "simd/quantized_products", "simd/resize")) {
    AddByteFunctions(unit);
  }
  if constexpr (UsedBy("simd/long_functions", "simd/fibers", "simd/channel_norms")) {
    AddLongFunctions(unit);
  }
  if constexpr (UsedBy("simd/fibers", "simd/channel_norms")) AddFiberLoops(unit);
  if constexpr (UsedBy("simd/fourier")) AddFourierLoops(unit);
  if constexpr (UsedBy("simd/resize", "simd/channel_norms")) AddPixelFunctions(unit);
}

}  // namespace strop::simd::STROP_SIMD_UNIT
