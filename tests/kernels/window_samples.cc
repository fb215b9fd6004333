#include "tests/kernels/samples.h"

namespace strop {

void AddWindowSamplers(Samplers& /*samplers*/) {}

}  // namespace strop
