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

// The best instruction set that this CPU has and --max-isa allows.
Isa ActiveIsa();

// Whether the CPU reports AVX2 but lacks a feature that usually comes with it, such as FMA.
bool HasIncompleteAvx2();

// The part of LimitIsa (kernels/registry.h) that knows no back end. `limit_libraries` caps the
// libraries that detect the CPU for themselves, and returns false if it is too late for that.
absl::Status SetIsaLimit(Isa most, bool (*limit_libraries)(Isa most));

}  // namespace strop
