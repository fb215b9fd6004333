#include "kernels/simd/micro/vector.h"

namespace strop::simd::STROP_SIMD_UNIT {

void AddEveryLoop(VectorUnit& unit) {
  unit.lanes = kLanes;
  AddFloatProduct(unit);
  AddNarrowProduct(unit);
  AddIntegerProducts(unit);
  AddDepthwise(unit);
  AddWinograd(unit);
  AddPooling(unit);
  AddElementwise(unit);
  AddRowFunctions(unit);
  AddByteFunctions(unit);
  AddLongFunctions(unit);
  AddFiberLoops(unit);
  AddFourierLoops(unit);
  AddPixelFunctions(unit);
  AddLimitProbes(unit);
}

}  // namespace strop::simd::STROP_SIMD_UNIT
