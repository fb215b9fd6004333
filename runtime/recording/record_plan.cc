#include "runtime/recording/record_plan.h"

#include <algorithm>

#include "kernels/kernel_search.h"
#include "optimizer/lowering/folding.h"
#include "optimizer/lowering/placement.h"
#include "runtime/memory_plan.h"
#include "runtime/recording/nodes.h"
#include "runtime/staged_graph.h"

namespace strop::replay {
namespace {

bool HasWork(const Step& step) {
  return !step.is_view() && !std::ranges::all_of(step.problem.outputs, &Operand::is_empty);
}

std::string NodeOf(const Step& step) { return DescribeNode(step.name, step.problem.op->name()); }

// Gives the step the quickest kernel that can be recorded, unless its own can.
absl::Status ChooseRecordable(Step& step, const Target& target, WeightCache& weights) {
  const Problem& problem = step.problem;
  if (step.def->backend == Backend::kOneDnn) return Unsupported("it is planned on oneDNN");
  const auto can_record = [&](const KernelDef& def) {
    const bool loses_subnormals = target.Has(feature::kNeon32) && def.backend == Backend::kSimd &&
                                  problem.strictness.meets_subnormals;
    return !loses_subnormals && RecordFunctionOf(def, problem) != nullptr;
  };
  if (can_record(*step.def)) return absl::OkStatus();
  const EstimatedKernel best = QuickestAmong(problem, target, [&](const KernelDef& def) {
    return can_record(def) && ReadsInputLayout(def, problem);
  });
  if (best.def == nullptr) return Unsupported("a replay has no step for it");
  step.def = best.def;
  STROP_ASSIGN_OR_RETURN(step.kernel, best.def->Compile(problem, target, weights));
  return absl::OkStatus();
}

class PlanRecorder {
 public:
  explicit PlanRecorder(const strop::Program& program)
      : program_(program),
        memory_(PlanMemory(program)),
        recorder_(static_cast<int64_t>(program.input_count), memory_.arena.total) {}

  absl::Status RecordSteps() {
    for (const Step& step : program_.steps) {
      if (!HasWork(step)) continue;
      recorder_.StartNode(NodeOf(step), step.flushes_subnormals());
      const auto input = [&](size_t i) { return InputOf(step, i); };
      const auto output = [&](size_t i) { return PlaceOf(step.outputs[i]); };
      const RecordedNode node{step.problem, *step.def, step.kernel, program_.target, input, output};
      STROP_RETURN_IF_ERROR(
          WithContext(RecordFunctionOf(*step.def, step.problem)(node, recorder_), NodeOf(step)));
    }
    return absl::OkStatus();
  }

  absl::StatusOr<StoredReplay> Finish(const ModelDefinition& model, const StagedGraph& staged) && {
    const Signature& signature = model.signatures.front();
    std::vector<Port> ports;
    for (const strop::Port& input : signature.graph.inputs()) {
      ports.push_back({input.type.element, FixedDims(input.value->dims().value())});
    }
    const Header header{.input_count = std::ssize(ports),
                        .output_count = std::ssize(staged.outputs),
                        .visible_inputs = std::ssize(signature.inputs()),
                        .visible_outputs = std::ssize(signature.outputs()),
                        .gains_from_threads = program_.workload.ThreadsWorthUsing(2) > 1};
    recorder_.StartNode("the model's outputs", /*flushes_subnormals=*/false);
    for (const Register output : staged.outputs) ports.push_back(OutputPort(staged, output, ports));
    for (size_t i = 0; i < signature.variables_read.size(); ++i) {
      const int variable = signature.variables_read[i];
      Port& port = ports[header.visible_inputs + i];
      port.place = recorder_.Original(model.variables[variable].initial);
      const auto written = std::ranges::find(signature.variables_written, variable);
      if (written == signature.variables_written.end()) continue;
      port.next_value = header.visible_outputs + (written - signature.variables_written.begin());
      if (!std::ranges::equal(ports[header.input_count + port.next_value].dims, port.dims)) {
        return Unsupported("the variable ", Quoted(model.variables[variable].name),
                           " changes its shape");
      }
    }
    return std::move(recorder_).Finish(header, ports, program_.target);
  }

 private:
  Ref PlaceOf(int slot) {
    if (std::cmp_less(slot, program_.input_count)) return {1 + slot};
    if (const int block = memory_.slot_blocks[slot]; block >= 0) {
      return {Ref::kArena, static_cast<int64_t>(memory_.arena.offsets[block])};
    }
    return recorder_.Original(program_.slots[slot].constant.value());
  }

  Ref InputOf(const Step& step, size_t index) {
    if (!step.problem.has_input(index)) return {};
    // The file may have a constant already, but not in another layout.
    const Operand& input = step.problem.input(index);
    return input.constant && input.layout.is_plain() ? recorder_.Original(input.constant)
                                                     : PlaceOf(step.inputs[index]);
  }

  // Outputs lie in the arena, so that handing them on to inputs can go in any order.
  Port OutputPort(const StagedGraph& staged, Register output, absl::Span<const Port> inputs) {
    const auto constant =
        std::ranges::find(staged.constants, output, &StagedGraph::ConstantRegister::index);
    Port port;
    if (std::cmp_less(output, program_.input_count)) {
      port = {inputs[output].type, inputs[output].dims, PlaceOf(output)};
    } else if (constant != staged.constants.end()) {
      const Constant& value = constant->constant;
      port = {value.type(), FixedDims(value.dims()), recorder_.Original(value)};
    } else {
      const ProgramOutput& made = program_.outputs[output - staged.stages.front().first_output];
      port = {made.type, FixedDims(made.dims), PlaceOf(made.slot)};
    }
    if (port.place.space == Ref::kArena) return port;
    const Ref copy = recorder_.Temporary(port.byte_size());
    AddByteCopy(std::exchange(port.place, copy), copy, port.byte_size(), recorder_);
    return port;
  }

  const strop::Program& program_;
  const MemoryPlan memory_;
  Recorder recorder_;
};

}  // namespace

absl::StatusOr<StoredReplay> RecordPlan(const ModelDefinition& model, strop::Program program,
                                        WeightCache& weights) {
  if (model.signatures.size() > 1) return Unsupported("it has several signatures");
  const Graph& graph = model.signatures.front().graph;
  for (const strop::Port& input : graph.inputs()) {
    if (input.value->dims()) continue;
    return Unsupported("input ", Quoted(input.name), " is ", ToString(input.type),
                       "; convert with --shape to fix its sizes");
  }
  STROP_ASSIGN_OR_RETURN(const auto folded, WithConstantsFolded({std::shared_ptr<void>(), &graph}));
  STROP_ASSIGN_OR_RETURN(const auto staged, StagedGraph::Of(folded, "", {}));
  if (!staged->is_one_program() || program.sizes.is_dynamic ||
      std::ranges::any_of(program.slots, [](const Slot& slot) { return slot.evaluated >= 0; })) {
    return Unsupported("it has a loop, or a branch or shape that depends on data");
  }
  for (Step& step : program.steps) {
    step.scratch_bytes = 0;
    if (!HasWork(step)) continue;
    STROP_RETURN_IF_ERROR(
        WithContext(ChooseRecordable(step, program.target, weights), NodeOf(step)));
  }
  PlanRecorder recorder(program);
  STROP_RETURN_IF_ERROR(recorder.RecordSteps());
  return std::move(recorder).Finish(model, *staged);
}

}  // namespace strop::replay
