#pragma once

#include "schema/support/stopwatch.h"
#include "strop/strop.hpp"

namespace strop::cli {

// Writes progress to standard error: a line for each tuned layer and, while quantizing, one a
// second and one at the end of each stage. It never cancels.
class ProgressPrinter {
 public:
  bool operator()(const Progress& progress);

 private:
  Stopwatch quiet_;
};

}  // namespace strop::cli
