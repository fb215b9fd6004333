#include "optimizer/lowering/program.h"

#include <algorithm>

#include "kernels/core/binder.h"
#include "kernels/core/parallel.h"
#include "kernels/core/weight_cache.h"
#include "kernels/registry.h"
#include "optimizer/lowering/candidates.h"
#include "optimizer/lowering/layout_assignment.h"
#include "schema/graph/op_def.h"
#include "schema/ops/registry.h"
#include "schema/ops/transpose.h"
#include "schema/support/hash_table.h"
#include "schema/support/stopwatch.h"

namespace strop {
namespace {

Operand OperandIn(const Value& value, const Layout& layout) {
  return {.present = true,
          .type = value.type.element,
          .dims = value.dims().value(),
          .layout = layout,
          .dynamic_axes = value.dynamic_axes};
}

class ProgramWriter {
 public:
  ProgramWriter(const Example& example, const Target& target, WeightCache& weights)
      : weights_(weights), forms_(example.graph.value_count()) {
    program_.sizes = example.sizes;
    program_.target = target;
    program_.input_count = example.graph.inputs().size();
    program_.steps.reserve(example.graph.nodes().size());
    for (const Port& port : example.graph.inputs()) NewForm(*port.value, {});
  }

  absl::Status AddNode(const Node& node, Choice choice) {
    Step step{node.name, node.sources, choice.kernel, std::move(choice.problem)};
    step.result = OperandIn(*node.output(), choice.output_layouts[0]);
    if (node.input(0)) step.argument = OperandIn(*node.input(0), choice.input_layouts[0]);
    step.dirties_spare_channels = choice.dirties_spare_channels;
    step.tuned = choice.tuned;
    step.tunable = choice.tunable;
    AddWorkload(node, step.problem);
    if (choice.is_view()) {
      const int slot = SlotOf(*node.input(0), choice.input_layouts[0]);
      forms_[node.output()->id] = {{choice.output_layouts[0], slot}};
      if (node.op->reshapes) {
        AddGuard(*node.input(0), choice.input_layouts[0], *node.output(), choice.output_layouts[0]);
      }
      step.kernel.detail = "view";
      Append(node, std::move(step));
      return absl::OkStatus();
    }

    if (absl::Status status = Compile(step); !status.ok())
      return WithContext(status, node.Describe());
    const int input_count = static_cast<int>(step.problem.inputs.size());
    for (int i = 0; i < input_count; ++i) {
      const Operand& input = step.problem.input(i);
      if (!input.present || step.kernel.Packs(i)) {
        step.inputs.push_back(-1);
      } else if (input.constant) {
        step.inputs.push_back(ConstantSlot(input.constant, input.layout));
      } else {
        const Value& value = *node.inputs[i];
        step.inputs.push_back(SlotOf(value, choice.input_layouts[i]));
        if (value.dynamic_axes == 0 && !input.known) continue;
        step.dynamic_operands.push_back({i, IndexOf(value), MemoryOrderOfInput(node, choice, i)});
      }
    }
    for (int i = 0; i < std::ssize(node.outputs); ++i) {
      const Value& value = *node.outputs[i];
      step.outputs.push_back(NewForm(value, choice.output_layouts[i]));
      if (value.dynamic_axes == 0) continue;
      step.dynamic_operands.push_back(
          {input_count + i, IndexOf(value), MemoryOrderOfOutput(choice, i)});
    }
    step.awaits_elements = !step.dynamic_operands.empty() && step.problem.has_empty_operand() &&
                           KernelsFor(node.op->id).size() > 1;
    if (IsPureFunction(node)) step.twin = TwinOf(step);
    Append(node, std::move(step));
    return absl::OkStatus();
  }

  Program Finish(const Graph& graph) && {
    for (const Port& port : graph.outputs()) {
      const Value& value = *port.value;
      program_.outputs.push_back({SlotOf(value, {}), value.type.element, value.dims().value(),
                                  value.dynamic_axes != 0 ? IndexOf(value) : -1});
    }
    std::vector<int> writers(program_.slots.size(), -1);
    for (int i = 0; i < std::ssize(program_.steps); ++i) {
      for (const int slot : program_.steps[i].outputs) writers[slot] = i;
    }
    for (ProgramOutput& output : program_.outputs) output.writer = writers[output.slot];
    return std::move(program_);
  }

 private:
  struct Form {
    Layout layout;
    int slot;
  };

  int IndexOf(const Value& value) const { return program_.sizes.index_of[value.id]; }

  void Append(const Node& node, Step step) {
    for (const Value* input : node.inputs) step.reads.push_back(input != nullptr ? input->id : -1);
    for (const Value* output : node.outputs) {
      const auto& [layout, slot] = forms_[output->id].front();
      step.makes.push_back({output->id, output->name, OperandIn(*output, layout), slot});
    }
    program_.steps.push_back(std::move(step));
  }

  // The first step whose kernel would be bound alike, at equal sizes. This one is the next.
  int TwinOf(const Step& step) {
    const auto is_in_key = [](const Operand& x) {
      return x.quantization == nullptr && (!x.constant || x.count() <= kLargestConstantInKey);
    };
    if (step.dynamic_operands.empty() || step.def->compile != nullptr ||
        !std::ranges::all_of(step.problem.inputs, is_in_key) ||
        !std::ranges::all_of(step.problem.outputs, is_in_key)) {
      return -1;
    }
    const auto& [direct_sums, keeps_subnormals, meets_subnormals] = step.problem.strictness;
    std::string key = absl::StrCat(step.def->Name(), direct_sums, keeps_subnormals,
                                   meets_subnormals, ProblemKey(step.problem));
    for (const auto& [operand, value, order] : step.dynamic_operands) {
      absl::StrAppend(
          &key, "|", operand, ",", order.missing_axes, ",", order.adds_axis,
          order.layout.Name(std::ssize(program_.sizes.values[value].dims) + order.missing_axes));
    }
    const int own = static_cast<int>(program_.steps.size());
    const int first = first_steps_.try_emplace(std::move(key), own).first->second;
    return first != own ? first : -1;
  }

  // A node's work is taken to grow with its output or, if that is fixed, with its input.
  void AddWorkload(const Node& node, const Problem& problem) {
    const Workload workload = Workload::Of(problem, program_.target);
    program_.workload.Add(workload);
    const Value* scale = node.output()->dynamic_axes != 0 ? node.output() : node.input(0);
    if (scale == nullptr || scale->dynamic_axes == 0) return program_.fixed_workload.Add(workload);
    const auto count = static_cast<double>(ElementCount(scale->dims().value()));
    if (count == 0 || workload.seconds == 0) return program_.fixed_workload.Add(workload);
    program_.scaled_workloads.push_back(
        {IndexOf(*scale), {workload.seconds / count, workload.operations / count}});
  }

  // A plain tensor stays plain under any reshape, and needs none.
  void AddGuard(const Value& source, const Layout& source_layout, const Value& target,
                const Layout& target_layout) {
    if ((source.dynamic_axes | target.dynamic_axes) == 0 ||
        (source_layout.is_plain() && target_layout.is_plain())) {
      return;
    }
    program_.guards.push_back({IndexOf(source), IndexOf(target), source_layout, target_layout});
  }

  absl::Status Compile(Step& step) {
    const Target& target = program_.target;
    const Stopwatch packing;
    STROP_ASSIGN_OR_RETURN(step.kernel, step.def->Compile(step.problem, target, weights_));
    program_.packing_seconds += packing.Seconds();
    if (!target.is_host) return absl::OkStatus();
    // The order of the arena depends on the scratch memory.
    BoundKernel bound;
    STROP_RETURN_IF_ERROR(bound.Bind(*step.def, step.kernel, step.problem, target));
    step.has_work = !bound.is_idle();
    step.scratch_bytes = bound.scratch_bytes();
    return absl::OkStatus();
  }

  int NewSlot(Slot slot) {
    program_.slots.push_back(std::move(slot));
    return static_cast<int>(program_.slots.size()) - 1;
  }

  int NewForm(const Value& value, const Layout& layout) {
    const int slot = NewSlot({OperandIn(value, layout).byte_size()});
    forms_[value.id].push_back({layout, slot});
    return slot;
  }

  int ConstantSlot(const Constant& constant, const Layout& layout) {
    Tensor tensor = weights_.Unpacked(InMemoryOrder(constant, layout));
    return NewSlot({tensor.bytes().size(), std::move(tensor)});
  }

  // The slot that holds the value in `layout`. Adds a ConvertLayout step unless a copy with the
  // same bytes exists.
  int SlotOf(const Value& value, const Layout& layout) {
    if (value.constant) return ConstantSlot(value.constant, layout);
    auto& forms = forms_[value.id];
    if (forms.empty()) {
      const int slot = NewForm(value, {});
      program_.slots[slot].evaluated = IndexOf(value);
    }
    if (const auto* same = std::ranges::find(forms, layout, &Form::layout); same != forms.end()) {
      return same->slot;
    }
    const Operand wanted = OperandIn(value, layout);
    for (const Form& form : forms) {
      if (!SameBytes(wanted.dims, form.layout, layout)) continue;
      AddGuard(value, form.layout, value, layout);
      return form.slot;
    }
    const Form source = forms.front();
    Step step{.name = absl::StrCat(value.name, " as ", layout.Name(wanted.rank())),
              .def = ReferenceKernel(op::kConvertLayout),
              .inputs = {source.slot},
              .outputs = {NewForm(value, layout)},
              .has_work = true,
              .result = wanted,
              .argument = OperandIn(value, source.layout),
              .reads = {value.id}};
    step.problem = {FindOp(op::kConvertLayout), {}, {step.argument}, {step.result}};
    if (value.dynamic_axes != 0) step.dynamic_operands = {{0, IndexOf(value)}, {1, IndexOf(value)}};
    return program_.steps.emplace_back(std::move(step)).outputs.front();
  }

  WeightCache& weights_;
  // By value id: the layouts in which it exists, with their slots. The producer's comes first.
  std::vector<absl::InlinedVector<Form, 2>> forms_;
  // By the key that TwinOf makes.
  HashMap<std::string, int> first_steps_;
  Program program_;
};

}  // namespace

Target TargetFor(const Graph& graph, const LoweringOptions& options, int threads) {
  const Target& target = options.target ? *options.target : HostTarget();
  return target.WithThreads(threads > 1 ? Workload::Of(graph, target).ThreadsWorthUsing(threads)
                                        : 1);
}

absl::StatusOr<Schedule> ChooseKernels(const Graph& graph, const LoweringOptions& options,
                                       int threads) {
  const Target target = TargetFor(graph, options, threads);
  STROP_ASSIGN_OR_RETURN(auto candidates, ListCandidates(graph, options, target));
  return Schedule{AssignLayouts(graph, std::move(candidates), target), target};
}

absl::StatusOr<Program> Lower(const Example& example, Schedule schedule, WeightCache& weights) {
  const ThreadScope packers(schedule.target.threads);
  ProgramWriter writer(example, schedule.target, weights);
  auto choice = schedule.choices.begin();
  for (const Node& node : example.graph.nodes()) {
    STROP_RETURN_IF_ERROR(writer.AddNode(node, std::move(*choice++)));
  }
  return std::move(writer).Finish(example.graph);
}

}  // namespace strop
