// A kernel list, which cmake/kernel_list.cmake reads: names of families, with comments from a # to
// the end of the line.
#pragma once

#include <set>
#include <string>

#include "optimizer/lowering/precision.h"

namespace strop {

class KernelListFile {
 public:
  // A file that does not exist is an empty list. Refuses a file that is something else.
  static absl::StatusOr<KernelListFile> Read(const std::string& path);

  // Appends to the file the families that a .strop model needs and the list lacks.
  absl::Status AddModel(const std::string& model_path, Precision precision);

 private:
  std::string path_;
  std::string text_;
  std::set<std::string> listed_;
};

}  // namespace strop
