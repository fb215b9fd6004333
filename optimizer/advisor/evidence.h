// What the advisor's checkers read: the graph, the plan and, if there is one, the profile.
#pragma once

#include <functional>
#include <map>
#include <optional>
#include <set>
#include <string>
#include <vector>

#include "optimizer/advisor/roofline.h"
#include "optimizer/lowering/precision.h"
#include "optimizer/lowering/program.h"
#include "optimizer/passes/optimizer.h"

namespace strop {

// Everything about loading and running a model that its user chooses.
struct Settings {
  bool optimize = true;
  std::set<std::string> disabled_passes;
  std::map<std::string, Dims> shapes;
  LoweringOptions lowering;
  Precision precision = Precision::kAuto;
  int threads = 1;
};

// A step, and its place among the others. Nodes are numbered in running order.
struct PlannedNode {
  static constexpr int kNone = -1;

  const Step* step = nullptr;
  // By input: the node that makes it, or kNone.
  std::vector<int> producers;
  std::vector<int> readers;
  // The model's inputs that it reads, and the outputs that it gives.
  std::vector<int> model_inputs;
  std::vector<int> model_outputs;
  // Time and calls per run. Both are measured if there is a profile; otherwise the time is the cost
  // model's.
  double seconds = 0;
  double calls = 1;
};

struct Measurements {
  double run_seconds = 0;
  // The part of every run that goes into binding, though the inputs keep their sizes.
  double rebinding_seconds = 0;
  MachineLimits machine;
  // Times the model under other settings: the seconds that a run saves, which may be negative.
  // Nothing if it does not run that way.
  std::function<std::optional<double>(const Settings&)> try_settings;
  // Autotunes briefly, without writing a cache. Returns the settings that use the results, or
  // nothing if they are no gain.
  std::function<std::optional<Settings>()> tune_briefly;
};

struct OptimizedGraph {
  Graph graph;
  OptimizerReport report;
};

struct Evidence {
  Settings settings;
  // As loaded, so it may have dynamic dimensions.
  const Signature* signature = nullptr;
  // By input of its graph.
  std::vector<Dims> input_dims;
  std::vector<PlannedNode> nodes;
  // Fewer than the settings allow if the model is small.
  int threads_used = 1;
  int usable_cpus = 1;
  // The same signature, read again and optimized under other settings.
  std::function<absl::StatusOr<OptimizedGraph>(const Settings&)> reoptimize;
  std::optional<Measurements> profile;

  const Step& step(int node) const { return *nodes[node].step; }
  int node_count() const { return static_cast<int>(nodes.size()); }
  // The sum of all nodes' times.
  double NodeSeconds() const;
};

// The ONNX name that people know the step by.
std::string MainOp(const Step& step);
// A convolution or GEMM, float or quantized.
bool IsConvOrGemm(const Step& step);
bool ConvertsLayout(const Step& step);
// A layout conversion, or a Transpose that the layouts did not absorb.
bool Reorders(const Step& step);

}  // namespace strop
