#pragma once

#include <string>

#include "schema/support/status.h"

namespace strop {

// The real path of a regular file that an untrusted model names, relative to the model's `folder`.
// Refuses a name or a link that leads out of the folder. The one exception is a Hugging Face
// cache, where the files in CACHE/snapshots/... are links to those in CACHE/blobs.
absl::StatusOr<std::string> FindSideFile(const std::string& folder, absl::string_view name);

}  // namespace strop
