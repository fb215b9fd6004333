#include "optimizer/quantizer/calibration_runner.h"

#include <algorithm>

namespace strop {

CalibrationRunner::CalibrationRunner(const ModelDefinition& model, size_t signature, Graph graph,
                                     const Calibration& calibration)
    : signature_(model.signatures[signature]), run_(calibration.compile(std::move(graph))) {
  for (const Variable& variable : model.variables) variables_.push_back(variable.initial.Load());
}

absl::StatusOr<std::vector<Tensor>> CalibrationRunner::Run(std::vector<Tensor> sample) {
  for (const int variable : signature_.variables_read) sample.push_back(variables_[variable]);
  STROP_ASSIGN_OR_RETURN(std::vector<Tensor> outputs, run_(sample));
  size_t output = outputs.size() - signature_.variables_written.size();
  for (const int variable : signature_.variables_written) variables_[variable] = outputs[output++];
  return outputs;
}

std::vector<size_t> SpreadSamples(const Calibration& calibration, size_t most) {
  std::vector<size_t> samples(std::min(calibration.sample_count, most));
  for (size_t i = 0; i < samples.size(); ++i) {
    samples[i] = i * calibration.sample_count / samples.size();
  }
  return samples;
}

void ReportProgress(const Calibration& calibration, absl::string_view stage, size_t done,
                    size_t total) {
  if (calibration.progress) calibration.progress(stage, done, total);
}

}  // namespace strop
