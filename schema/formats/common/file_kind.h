// Tells kinds of file apart, so that a refusal can name what was given by mistake.
#pragma once

#include <string>

#include "schema/support/status.h"

namespace strop {

// The end of a refusal, such as ": it seems to be a WebP picture". Empty for an unknown kind.
std::string WhatFileSeemsToBe(absl::string_view file);

// Refuses a Git LFS pointer or a web page. For a reader that would take any bytes or any text.
absl::Status CheckNotFailedDownload(absl::string_view file);

// Judges by the file's start.
bool IsText(absl::string_view file);

// ONNX has no magic number, so this goes by its first field, and rules out formats that begin
// alike.
bool BeginsLikeOnnx(absl::string_view file);

}  // namespace strop
