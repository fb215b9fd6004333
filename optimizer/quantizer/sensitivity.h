// Sensitivity analysis: finds the tensors whose quantization would, by itself, ruin an output.
#pragma once

#include <string>
#include <vector>

#include "absl/functional/function_ref.h"

#include "optimizer/quantizer/quantization_plan.h"
#include "optimizer/quantizer/quantizer.h"
#include "schema/support/hash_table.h"

namespace strop {

struct SensitiveTensor {
  const Value* value;
  // The error of the output that it harms most.
  OutputDrift drift;
};

class SensitivitySearch {
 public:
  // `graph` is the float form of the signature. All three must outlive the search.
  SensitivitySearch(const ModelDefinition& model, size_t signature, const Graph& graph,
                    const Calibration& calibration);

  // Tensors that passed in an earlier call, with the same scale and zero point, are not tested
  // again. `stops` is asked before each test.
  absl::StatusOr<std::vector<SensitiveTensor>> Find(const QuantizationPlan& plan,
                                                    absl::FunctionRef<bool()> stops);

 private:
  // Runs the samples with only `rounded` quantized. Returns the probed tensors, by sample.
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
