// A graph made ready for one CPU: prepared kernels in order, and the memory that they pass along.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "optimizer/lowering/choice.h"
#include "optimizer/lowering/options.h"

namespace strop {

// Memory for one tensor. Views of a tensor share its slot.
struct Slot {
  size_t byte_size = 0;
  std::optional<Tensor> constant;
};

// A value of the graph, and where a step leaves it.
struct StepValue {
  int id = 0;
  std::string name;
  Operand operand;
  int slot = 0;
};

struct Step {
  std::string name;
  std::vector<std::string> sources;
  const KernelDef* def = nullptr;
  Problem problem;
  // Without `run` if nothing is to be done: the step is a view, or its outputs are empty.
  Kernel kernel;
  // Slots, by the problem's operands; -1 for an omitted or packed input.
  std::vector<int> inputs;
  std::vector<int> outputs;
  // The node's first output and input as the graph sees them, which a restated problem hides.
  Operand result;
  Operand argument;
  // For diagnosis: the ids of the node's inputs (-1 if omitted), and its outputs. A ConvertLayout
  // reads a value and makes none.
  std::vector<int> reads;
  std::vector<StepValue> makes;
  // Its kernel was picked from measured times.
  bool tuned = false;
  // It is a convolution or product with several candidates.
  bool tunable = false;
};

struct ProgramOutput {
  int slot = 0;
  DataType type = DataType::kF32;
  Dims dims;
};

struct Program {
  // The graph's inputs come first.
  std::vector<Slot> slots;
  size_t input_count = 0;
  std::vector<Step> steps;
  std::vector<ProgramOutput> outputs;
  // The kernels were prepared for this many, and must run with as many.
  int threads = 1;
  // How long preparing them took, which is mostly packing weights.
  double preparing_seconds = 0;
};

// How each node of a graph is to run.
struct Schedule {
  std::vector<Choice> choices;
  int threads = 1;
};

// 1 if the graph is too small to gain from more.
int ThreadsWorthUsing(const Graph& graph, int threads);

// Chooses kernels and layouts. Every size in the graph must be known.
absl::StatusOr<Schedule> ChooseKernels(const Graph& graph, const LoweringOptions& options,
                                       int threads);

// Adds the ConvertLayout steps, and prepares everything.
absl::StatusOr<Program> Lower(const Graph& graph, Schedule schedule, WeightCache& weights);

}  // namespace strop
