// The file of `convert --list-kernels`, which cmake/kernel_list.cmake reads: names of families,
// with comments from a # to the end of the line.
#pragma once

#include <set>
#include <string>

#include "apps/common/commands.h"

namespace strop::cli {

class KernelListFile {
 public:
  // Reads what the file already lists, if it exists. Refuses a file that is something else.
  explicit KernelListFile(const Arguments& arguments);

  // Appends the families that the converted model needs and the list lacks.
  void AddWrittenModel();

 private:
  const Arguments& arguments_;
  std::string text_;
  std::set<std::string> listed_;
};

}  // namespace strop::cli
