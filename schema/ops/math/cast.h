#pragma once

#include "schema/graph/attributes.h"

namespace strop {

inline bool CastClamps(const Attributes& attrs) {
  return attrs.Has("clamp") && attrs.Flag("clamp");
}

}  // namespace strop
