#pragma once

#include <vector>

#include "optimizer/quantizer/quantizer.h"

namespace strop {

// Runs samples through a graph that stands for one of a model's signatures: it has the same inputs,
// and the same last outputs. State goes from each sample to the next.
class CalibrationRunner {
 public:
  CalibrationRunner(const ModelDefinition& model, size_t signature, Graph graph,
                    const Calibration& calibration);

  // All of the graph's outputs.
  absl::StatusOr<std::vector<Tensor>> Run(std::vector<Tensor> sample);

 private:
  const Signature& signature_;
  std::vector<Tensor> variables_;
  GraphRun run_;
};

// At most `most` sample numbers, evenly spread, since a folder is often sorted by class.
std::vector<size_t> SpreadSamples(const Calibration& calibration, size_t most);

void ReportProgress(const Calibration& calibration, absl::string_view stage, size_t done,
                    size_t total);

}  // namespace strop
