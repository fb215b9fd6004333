// Lowering: from an example of a stage to a program for one target, which is a list of compiled
// kernels and the buffers between them. Its sizes are the example's, and it says how to change
// them.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "optimizer/lowering/choice.h"
#include "optimizer/lowering/memory_order.h"
#include "optimizer/lowering/options.h"
#include "optimizer/lowering/specialize.h"
#include "optimizer/lowering/workload.h"
#include "schema/graph/op_def.h"

namespace strop {

// The buffer of one tensor. Views of a tensor share its slot. Memory planning gives it an address.
struct Slot {
  size_t byte_size = 0;
  std::optional<Tensor> constant;
  // If binding computes the tensor: its index in SizeRules::values.
  int evaluated = -1;
  // It passes between the steps of a tile group, so only a few of its rows ever exist.
  bool stays_in_tiles = false;
  // If it is a part of a Concat or Split and lies in its whole: that one's slot.
  int whole = -1;
};

// A value of the graph, and the slot that holds it.
struct StepValue {
  int id = 0;
  std::string name;
  Operand operand;
  int slot = 0;
};

// An operand of a step whose sizes or known contents come from binding.
struct DynamicOperand {
  // Among the problem's inputs and then its outputs.
  int operand = 0;
  // An index into SizeRules::values.
  int value = 0;
  MemoryOrder order;
};

// One kernel call: a node of the graph, or a layout conversion.
struct Step {
  std::string name;
  std::vector<std::string> sources;
  const KernelDef* def = nullptr;
  Problem problem;
  CompiledKernel kernel;
  // Slot indices, one per operand of `problem`; -1 for an input that is omitted or prepacked. A
  // view has neither list.
  std::vector<int> inputs;
  std::vector<int> outputs;
  std::vector<DynamicOperand> dynamic_operands;
  // An earlier step that differs only in which tensors it has, or -1. Networks repeat their layers,
  // and where the two get equal sizes, binding that one does for both.
  int twin = -1;
  // Its index in Program::groups, or -1.
  int group = -1;
  // It is the Concat or Split of some Slot::whole.
  bool has_parts_in_place = false;
  // See Choice::dirties_spare_channels.
  bool dirties_spare_channels = false;
  // It has the reference's kernel only because the example left an operand empty.
  bool awaits_elements = false;
  // These two are for the sizes in `problem`. There is no work in a view, or for empty outputs.
  bool has_work = false;
  uint64_t scratch_bytes = 0;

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

  bool is_view() const { return outputs.empty(); }
  // Whether it can put its output straight into a Concat of the last axis, whose input that is.
  bool CanWriteInto(const Operand& part) const {
    const Operand& made = problem.output();
    return def->takes_output_pitch != nullptr && def->takes_output_pitch(problem) &&
           made.layout == Layout::ChannelsLast(made.rank()) && !made.IsDynamic(1) &&
           made.dims[1] == part.dims.back();
  }
  bool flushes_subnormals() const {
    return problem.op->flushes_subnormals && !problem.strictness.keeps_subnormals;
  }
};

// A place where the program moves no data, as the example's sizes allow: typically because an axis
// has size 1. At sizes that do not allow it, the program does not fit.
struct LayoutGuard {
  // Indices into SizeRules::values. `source` in one layout must have the bytes of `target`, which
  // is the same value or a reshape of it, in the other.
  int source = 0;
  int target = 0;
  Layout source_layout;
  Layout target_layout;
};

// The part of a program's workload that grows with one value.
struct ScaledWorkload {
  // An index into SizeRules::values.
  int value = 0;
  Workload per_element;
};

// Adjacent steps that run tile by tile, where a tile is a band of the last one's output. Only that
// output is read by later steps.
struct TileGroup {
  int first = 0;
  int last = 0;
  // How much of it a tile should have, at any sizes.
  int64_t tile_bytes = 0;
  // More strips balance the threads' load better, but compute more rows twice.
  int strips_per_thread = 1;
};

struct ProgramOutput {
  int slot = 0;
  DataType type = DataType::kF32;
  Dims dims;
  // Its index in SizeRules::values if the sizes are dynamic, and else -1.
  int value = -1;
  // The step that fills the slot; -1 for an input, a constant or what binding computes.
  int writer = -1;
};

struct Program {
  // The stage's inputs come first.
  std::vector<Slot> slots;
  size_t input_count = 0;
  std::vector<Step> steps;
  std::vector<TileGroup> groups;
  std::vector<ProgramOutput> outputs;

  SizeRules sizes;
  std::vector<LayoutGuard> guards;
  // At the example's sizes. At others it is the fixed part plus the scaled ones.
  Workload workload;
  Workload fixed_workload;
  std::vector<ScaledWorkload> scaled_workloads;
  // With the thread count that suits the example.
  Target target;
  // How long compiling the kernels took, which is mostly prepacking weights.
  double packing_seconds = 0;

  // The step with which this one's work is done: the last of its group, or itself.
  int EndOf(int step) const {
    return steps[step].group < 0 ? step : groups[steps[step].group].last;
  }
};

// The kernel and layouts of each node, in the graph's order.
struct Schedule {
  std::vector<Choice> choices;
  Target target;
};

// The options' target, with as many of `threads` as the graph gains from.
Target TargetFor(const Graph& graph, const LoweringOptions& options, int threads);

// Kernel selection and layout assignment. Every size in the graph must be a constant.
absl::StatusOr<Schedule> ChooseKernels(const Graph& graph, const LoweringOptions& options,
                                       int threads);

// Inserts the ConvertLayout steps and compiles each kernel, which prepacks its weights into
// `weights`.
absl::StatusOr<Program> Lower(const Example& example, Schedule schedule, WeightCache& weights);

}  // namespace strop
