// Lowering: from a graph with static shapes to a program for one CPU, which is a list of prepared
// kernels and the buffers between them.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "optimizer/lowering/choice.h"
#include "optimizer/lowering/options.h"

namespace strop {

// The buffer of one tensor. Views of a tensor share its slot. Memory planning gives it an address.
struct Slot {
  size_t byte_size = 0;
  std::optional<Tensor> constant;
};

// A value of the graph, and the slot that holds it.
struct StepValue {
  int id = 0;
  std::string name;
  Operand operand;
  int slot = 0;
};

// One kernel call: a node of the graph, or a layout conversion.
struct Step {
  std::string name;
  std::vector<std::string> sources;
  const KernelDef* def = nullptr;
  Problem problem;
  // `kernel.run` is empty if there is nothing to do: the step is a view, or its outputs are empty.
  Kernel kernel;
  // Slot indices, one per operand of `problem`; -1 for an input that is omitted or prepacked.
  std::vector<int> inputs;
  std::vector<int> outputs;
  // The node's first output and first input with the graph's shapes and layouts, which `problem`
  // lacks if it is in memory order.
  Operand result;
  Operand argument;
  // For diagnosis: the value ids of the node's inputs (-1 if omitted), and its outputs. A
  // ConvertLayout step only copies a value, so its `makes` is empty.
  std::vector<int> reads;
  std::vector<StepValue> makes;
  // Autotuning picked its kernel.
  bool tuned = false;
  // It is a convolution or GEMM with several candidates, so autotuning may speed it up.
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
  // The thread count that the kernels were prepared for, and must run with.
  int threads = 1;
  // How long preparing the kernels took, which is mostly prepacking weights.
  double preparing_seconds = 0;
};

// The kernel and layouts of each node, in the graph's order.
struct Schedule {
  std::vector<Choice> choices;
  int threads = 1;
};

// `threads`, or 1 if the graph is too small to gain from a thread pool.
int ThreadsWorthUsing(const Graph& graph, int threads);

// Kernel selection and layout assignment. Every shape in the graph must be static.
absl::StatusOr<Schedule> ChooseKernels(const Graph& graph, const LoweringOptions& options,
                                       int threads);

// Inserts the ConvertLayout steps and prepares each kernel, which prepacks its weights into
// `weights`.
absl::StatusOr<Program> Lower(const Graph& graph, Schedule schedule, WeightCache& weights);

}  // namespace strop
