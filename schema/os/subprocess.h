#pragma once

#include <string>
#include <vector>

#include "schema/support/status.h"

namespace strop {

// Runs a program from the PATH, with no shell, on `input`, and returns its standard output. Its
// standard error is dropped. The code is kNotFound if there is no such program; a program that
// takes longer than it may is ended.
absl::StatusOr<std::string> RunProgram(std::vector<std::string> command, absl::string_view input,
                                       double most_seconds);

}  // namespace strop
