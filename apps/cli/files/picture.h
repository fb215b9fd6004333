// PNG, JPEG and BMP files.
#pragma once

#include <string>
#include <vector>

#include "schema/tensor/tensor.h"

namespace strop::cli {

struct Picture {
  // Bytes, height x width x 1 (grey) or 3 (RGB), upright.
  Tensor pixels;
  // "PNG", "JPEG" or "BMP".
  std::string format;
  // What decoding changed, such as "alpha ignored".
  std::vector<std::string> changes;

  int height() const { return static_cast<int>(pixels.dims()[0]); }
  int width() const { return static_cast<int>(pixels.dims()[1]); }
  bool is_grey() const { return pixels.dims()[2] == 1; }
};

bool IsPicture(absl::string_view content);
absl::StatusOr<Picture> ReadPicture(const Bytes& file);

}  // namespace strop::cli
