// Post-training static quantization: turns a float32 model into an 8-bit one, calibrated on sample
// inputs.
#pragma once

#include <functional>
#include <set>
#include <string>
#include <vector>

#include "optimizer/passes/optimizer.h"

namespace strop {

// Runs one graph: takes a tensor for each of its inputs, and returns one for each output.
using GraphRun = std::function<absl::StatusOr<std::vector<Tensor>>(const std::vector<Tensor>&)>;

struct Calibration {
  // At least one. A model with state takes them as consecutive frames.
  size_t sample_count = 0;
  // Returns the signature's inputs. It is called again for the same sample, so that samples need
  // not stay in memory.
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
  // Optional. Once it holds, sensitivity analysis passes the tensors that it has not yet tested.
  std::function<bool()> is_out_of_time;
};

struct SensitiveNode {
  std::string name;
  // The output that quantizing the node would have ruined; or the input of the ArgMax, TopK or the
  // like that leads to it.
  std::string output;
  // That tensor's OutputDrift::worst_part_error.
  double error = 0;
};

struct QuantizerReport {
  // How many convolutions and GEMMs have constant float32 weights, and how many now run on
  // integers.
  int conv_gemm_count = 0;
  int quantized_conv_gemm_count = 0;
  // The nodes that sensitivity analysis kept in float, beyond those of `keep_float`.
  std::vector<SensitiveNode> sensitive_nodes;
  // That analysis ran out of time.
  bool is_partly_checked = false;
};

// Takes an optimized model, and optimizes it again. After an error the model is as it was.
absl::StatusOr<QuantizerReport> Quantize(ModelDefinition& model, const Calibration& calibration,
                                         const QuantizerOptions& options = {});

// An output with a larger relative error is hardly the same one.
inline constexpr double kRuinousDrift = 0.3;

struct OutputDrift {
  std::string name;
  // The root mean square of the error, divided by that of the original output.
  double relative_error = 0;
  // The worst such ratio among the output's parts, which are groups of slices of similar magnitude,
  // such as a detector's boxes and its scores.
  double worst_part_error = 0;
  double largest_change = 0;
  // Samples that these figures leave out, because the output's shape changed.
  int reshaped_samples = 0;
  // False if they leave out all.
  bool is_compared = true;
};

// The error of each of the signature's outputs, over some of the samples, if `graph` replaces its
// own.
absl::StatusOr<std::vector<OutputDrift>> MeasureDrift(const ModelDefinition& model,
                                                      size_t signature, const Graph& graph,
                                                      const Calibration& calibration);

}  // namespace strop
