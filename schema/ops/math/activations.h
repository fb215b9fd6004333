#pragma once

#include <optional>

#include "schema/ops/activation.h"

namespace strop {

// What an operator with one input computes on floats, if that is an Activation. Never allocates.
std::optional<Activation> UnaryActivation(absl::string_view op, const Attributes& attrs);

}  // namespace strop
