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
#include "optimizer/quantizer/quantizer.h"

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

// A run of the model in a narrower type, on the same inputs.
struct PrecisionTrial {
  DataType type = DataType::kBF16;
  // The time of a run as profiled, over that of this one.
  double speedup = 1;
  std::vector<OutputDrift> outputs;
  // As in QuantizerReport.
  bool is_partly_checked = false;
};

// "bf16", "f16" or "int8", as the flags have them.
absl::string_view NarrowTypeName(DataType type);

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
  // Those that `try_type` takes. It returns nothing if the model does not run in the type.
  std::vector<DataType> narrow_types;
  std::function<std::optional<PrecisionTrial>(DataType)> try_type;
};

struct OptimizedGraph {
  Graph graph;
  OptimizerReport report;
};

// The plan that other settings give.
struct PlanOutline {
  // Of a run, by the cost model.
  double seconds = 0;
  int conversions = 0;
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
  // Loads and compiles it under other settings, without timing anything.
  std::function<absl::StatusOr<PlanOutline>(const Settings&)> replan;
  std::optional<Measurements> profile;

  const Step& step(int node) const { return *nodes[node].step; }
  int node_count() const { return static_cast<int>(nodes.size()); }
  // The sum of all nodes' times.
  double NodeSeconds() const;
  // Whether any node quantizes, or computes on quantized numbers.
  bool IsQuantized() const;
};

// The ONNX name that people know the step by.
std::string MainOp(const Step& step);
// A convolution or GEMM, float or quantized.
bool IsConvOrGemm(const Step& step);
// An integer operator, also one that quantizes its own input and gives floats.
bool ComputesOnIntegers(const Step& step);
bool ConvertsLayout(const Step& step);
// A layout conversion, or a Transpose that the layouts did not absorb.
bool Reorders(const Step& step);

}  // namespace strop
