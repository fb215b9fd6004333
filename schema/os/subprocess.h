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

// The rest is for `strop exec`, and only Linux has all of it.

// Replaces this process with a program from the PATH. Returns only if that fails; the code is
// kNotFound if there is no such program.
absl::Status BecomeProgram(std::vector<std::string> command);

// In this process's environment, which the programs that it starts inherit.
void SetVariable(const char* name, const std::string& value);

// The file of this process's program, with links resolved.
absl::StatusOr<std::string> OwnProgramPath();

}  // namespace strop
