#pragma once

#include <string>
#include <vector>

#include "schema/support/status.h"

namespace strop {

// Instruction sets. On x86-64 each includes those before it; kBaseline is all of them on Arm.
enum class Isa : uint8_t { kBaseline, kAvx2, kAvx512, kAvx512Vnni, kAvx512Bf16, kAll };

// As --max-isa spells them.
absl::string_view NameOf(Isa isa);
absl::StatusOr<Isa> ParseIsa(absl::string_view name);
std::vector<std::string> IsaNames();

// What this CPU has, under the limit.
Isa ActiveIsa();

// Caps oneDNN and Strop's own kernels for the whole process. oneDNN allows that only before its
// first use, so a different limit after the first model is refused.
absl::Status LimitIsa(Isa most);

}  // namespace strop
