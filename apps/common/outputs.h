// What `run` says about the outputs: the top classes, or a summary.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "runtime/json/json.h"
#include "schema/tensor/tensor.h"
#include "strop/strop.hpp"

namespace strop::cli {

struct LabelFile {
  std::string path;
  std::vector<std::string> labels;
};

LabelFile ReadLabelFile(const std::string& path);

struct OutputReport {
  struct Class {
    int64_t index = 0;
    std::optional<std::string> label;
    double score = 0;
  };

  std::string name;
  // It borrows the session's memory.
  Tensor tensor;
  // Quantized outputs are described by their real values, and NaNs are only counted.
  double min = 0;
  double max = 0;
  double mean = 0;
  int64_t nan_count = 0;
  // All of them, if they are few.
  std::vector<double> values;
  std::vector<Class> top;

  std::string ToText() const;
  Json ToJson() const;
};

// After a run. `top` is 0 unless the user asked for a number of classes.
std::vector<OutputReport> ReportOutputs(const Session& session,
                                        const std::optional<LabelFile>& label_file, int top);

}  // namespace strop::cli
