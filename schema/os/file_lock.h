#pragma once

#include <string>

#include "absl/functional/function_ref.h"

#include "schema/support/status.h"

namespace strop {

// Runs `body` while no other thread or process holds the lock on `path`, which is made if need be.
absl::Status WithFileLock(const std::string& path, absl::FunctionRef<absl::Status()> body);

}  // namespace strop
