#pragma once

#include <string>
#include <vector>

namespace strop::api {

// What strop_options_set_backend accepts.
std::vector<std::string> BackendNames();
// What strop_options_set_precision accepts, in the order of Precision.
std::vector<std::string> PrecisionNames();

// More is a mistake, and a thread that cannot be started ends the process under OpenMP.
inline constexpr int kMaxThreads = 1024;

}  // namespace strop::api
