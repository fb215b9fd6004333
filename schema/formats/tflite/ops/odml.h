#pragma once

#include "schema/formats/tflite/operator.h"

namespace strop::tflite {

// The output of a STABLEHLO_COMPOSITE that is attention, as one node. Null for any other, whose
// subgraph defines it. The optimizer fuses what those decompose into.
absl::StatusOr<Value*> AttentionComposite(Operator& op);

}  // namespace strop::tflite
