// Turns a float32 model into one that computes on bytes, guided by sample inputs.
#pragma once

#include <functional>
#include <set>
#include <string>
#include <vector>

#include "optimizer/passes/optimizer.h"

namespace strop {

// Runs one graph: a tensor for each of its inputs, and one for each of its outputs.
using GraphRun = std::function<absl::StatusOr<std::vector<Tensor>>(const std::vector<Tensor>&)>;

struct Calibration {
  // At least one. A model with state takes them as consecutive frames.
  size_t sample_count = 0;
  // The signature's inputs. Asked for more than once, so that samples need not stay in memory.
  std::function<absl::StatusOr<std::vector<Tensor>>(size_t sample)> load_sample;
  std::function<GraphRun(Graph graph)> compile;
  // Optional.
  std::function<void(absl::string_view stage, size_t done, size_t total)> progress;
};

struct QuantizerOptions {
  size_t signature = 0;
  // Names of nodes, or of the source model's nodes. One that no node has is refused.
  std::set<std::string> keep_float;
  OptimizerOptions optimizer;
};

struct SensitiveNode {
  std::string name;
  // The output, or the value before a final choice, that quantizing it would have ruined.
  std::string output;
  // OutputDrift::worst_part_error of that.
  double error = 0;
};

struct QuantizerReport {
  // Convolutions and matrix products with constant float32 weights, and those now on integers.
  int products = 0;
  int quantized_products = 0;
  // Left in float unasked.
  std::vector<SensitiveNode> sensitive_nodes;
};

// Takes an optimized model, and optimizes it again. After an error the model is as it was.
absl::StatusOr<QuantizerReport> Quantize(ModelDefinition& model, const Calibration& calibration,
                                         const QuantizerOptions& options = {});

struct OutputDrift {
  std::string name;
  // The root mean square of the change, over that of the original output.
  double relative_error = 0;
  // The same for the part that fares worst, where some rows or columns are far smaller than others.
  double worst_part_error = 0;
  double largest_change = 0;
  // Samples left out of those, because the output changed its shape.
  int reshaped_samples = 0;
};

// How far each output of the signature moves, over some of the samples, if `graph` replaces its
// own.
absl::StatusOr<std::vector<OutputDrift>> MeasureDrift(const ModelDefinition& model,
                                                      size_t signature, const Graph& graph,
                                                      const Calibration& calibration);

}  // namespace strop
