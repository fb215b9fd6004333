// Finding the roundings that would each, alone, ruin an output.
#pragma once

#include <string>
#include <vector>

#include "optimizer/quantizer/quantization_plan.h"
#include "optimizer/quantizer/quantizer.h"
#include "schema/support/hash_table.h"

namespace strop {

struct SensitiveTensor {
  const Value* value;
  // Of the output that it harms most.
  OutputDrift drift;
};

class SensitivitySearch {
 public:
  // `graph` is the float form of the signature. All three must outlive the search.
  SensitivitySearch(const ModelDefinition& model, size_t signature, const Graph& graph,
                    const Calibration& calibration);

  // Roundings that an earlier call has cleared are not tried again.
  absl::StatusOr<std::vector<SensitiveTensor>> Find(const QuantizationPlan& plan);

 private:
  // The probes of each sample.
  absl::StatusOr<std::vector<std::vector<Tensor>>> RunWithQdq(const QuantizationPlan& plan,
                                                              const ValueSet& rounded) const;
  absl::StatusOr<OutputDrift> WorstDrift(const QuantizationPlan& plan,
                                         const ValueSet& rounded) const;

  const ModelDefinition& model_;
  size_t signature_;
  const Graph& graph_;
  const Calibration& calibration_;
  std::vector<const Value*> probes_;
  std::vector<std::string> probe_names_;
  std::vector<std::vector<Tensor>> samples_;
  std::vector<std::vector<Tensor>> expected_;
  HashMap<const Value*, Uint8Params> cleared_;
};

}  // namespace strop
