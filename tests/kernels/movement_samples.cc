#include "tests/kernels/samples.h"

namespace strop {

void AddMovementSamplers(Samplers& /*samplers*/) {}

}  // namespace strop
