#pragma once

#include "schema/graph/op_def.h"

namespace strop {

namespace op {
inline constexpr Op<> kDet("Det", OnnxSince{1});
}  // namespace op

}  // namespace strop
