#pragma once

#include <string>
#include <vector>

#include "schema/support/status.h"

namespace strop::api {

// What strop_options_set_backend accepts.
std::vector<std::string> BackendNames();
// What strop_options_set_precision accepts, in the order of Precision.
std::vector<std::string> PrecisionNames();

// More is a mistake, and a thread that cannot be started ends the process under OpenMP.
inline constexpr int kMaxThreads = 1024;

// `what` is for the message: "back end".
absl::Status CheckChoice(absl::string_view what, const char* name,
                         const std::vector<std::string>& choices);

}  // namespace strop::api
