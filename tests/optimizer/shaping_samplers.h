#pragma once

#include "tests/kernels/samples.h"

namespace strop {

// For operators that AllSamplers() lacks, above all those whose sizes depend on their inputs'
// contents. Sample::constants is left empty.
Samplers ShapingSamplers();

}  // namespace strop
