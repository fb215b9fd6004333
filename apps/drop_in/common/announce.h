// What `strop exec --verbose` prints.
#pragma once

#include <cstddef>
#include <string_view>

namespace strop::drop_in {

// Set by `strop exec --verbose`, for the program and its children.
inline constexpr const char* kVerboseVariable = "STROP_DROP_IN_VERBOSE";

// If that variable is set, says on standard error that Strop has loaded a model in place of `peer`.
// `path` is empty for a model from memory, which is then told by its size.
void AnnounceModel(std::string_view peer, std::string_view path, size_t bytes);

}  // namespace strop::drop_in
