// Runs calibration samples through a graph.
#pragma once

#include <vector>

#include "optimizer/quantizer/quantizer.h"

namespace strop {

// The graph is a variant of one of the model's signatures: it has the same inputs, and ends with
// the same outputs. Recurrent state is carried from each sample to the next.
class CalibrationRunner {
 public:
  CalibrationRunner(const ModelDefinition& model, size_t signature, Graph graph,
                    const Calibration& calibration);

  // Returns all of the graph's outputs.
  absl::StatusOr<std::vector<Tensor>> Run(std::vector<Tensor> sample);

 private:
  const Signature& signature_;
  std::vector<Tensor> variables_;
  GraphRun run_;
};

// At most `most` sample indices, evenly spread, since a data set is often sorted by class.
std::vector<size_t> SpreadSamples(const Calibration& calibration, size_t most);

void ReportProgress(const Calibration& calibration, absl::string_view stage, size_t done,
                    size_t total);

}  // namespace strop
