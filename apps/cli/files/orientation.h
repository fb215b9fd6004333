// EXIF's number for how a picture is stored, from 1 to 8. It is 1, upright, unless the file validly
// says otherwise. Every build reads it itself, so that none takes a turned photo as it lies.
#pragma once

#include "absl/strings/string_view.h"

namespace strop::cli {

int OrientationOfJpeg(absl::string_view file);
int OrientationOfPng(absl::string_view file);

}  // namespace strop::cli
