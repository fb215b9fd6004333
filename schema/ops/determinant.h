#pragma once

#include "schema/graph/op_def.h"

namespace strop::op {

inline constexpr Op<> kDet("Det", OnnxSince{1});

}  // namespace strop::op
