#include "tests/kernels/samples.h"

namespace strop {

void AddMathSamplers(Samplers& /*samplers*/) {}

}  // namespace strop
