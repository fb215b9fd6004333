// NumPy's .npy files.
#pragma once

#include <string>
#include <vector>

#include "schema/tensor/tensor.h"

namespace strop::cli {

struct NpyArray {
  // Row-major and in this machine's byte order, whatever the file was.
  Tensor tensor;
  // What had to change for that: "Fortran order", "big-endian".
  std::vector<std::string> converted_from;
};

bool IsNpy(absl::string_view content);
absl::StatusOr<NpyArray> ReadNpy(const Bytes& file);

// NumPy has no bfloat16, so that is written as float32.
absl::Status WriteNpy(const Tensor& tensor, const std::string& path);

}  // namespace strop::cli
