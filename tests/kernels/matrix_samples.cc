#include "tests/kernels/samples.h"

namespace strop {

void AddMatrixSamplers(Samplers& /*samplers*/) {}

}  // namespace strop
