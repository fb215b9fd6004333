#include "optimizer/lowering/program.h"

#include <algorithm>

#include "kernels/copy/layout_conversion.h"
#include "kernels/core/cost.h"
#include "kernels/core/parallel.h"
#include "kernels/core/weight_cache.h"
#include "kernels/registry.h"
#include "optimizer/lowering/candidates.h"
#include "optimizer/lowering/layout_assignment.h"
#include "optimizer/lowering/memory_order.h"
#include "schema/graph/op_def.h"
#include "schema/ops/registry.h"
#include "schema/ops/transpose.h"
#include "schema/support/stopwatch.h"

namespace strop {
namespace {

// Models quicker than this run on one thread. Workers spin for a while after each run, which would
// waste more than they gain on a small model that runs frame after frame.
constexpr double kLeastSecondsForThreads = 150e-6;

bool GainsFromThreads(const Graph& graph) {
  double seconds = 0;
  for (const Node& node : graph.nodes()) {
    if (!node.op->reshapes) seconds += UsualSeconds(Problem::Of(node), Backend::kOneDnn);
    if (seconds >= kLeastSecondsForThreads) return true;
  }
  return false;
}

Operand OperandIn(const Value& value, const Layout& layout) {
  return {true, value.type.element, value.dims().value(), layout};
}

void ZeroSpareChannelsAfter(Kernel& kernel, std::vector<Operand> outputs) {
  kernel.run = [run = std::move(kernel.run), outputs = std::move(outputs)](const KernelCall& call) {
    absl::Status status = run(call);
    for (size_t i = 0; i < outputs.size(); ++i) {
      ZeroSpareChannels(outputs[i].type, outputs[i].dims, outputs[i].layout, call.outputs[i]);
    }
    return status;
  };
}

class ProgramWriter {
 public:
  ProgramWriter(const Graph& graph, int threads, WeightCache& weights)
      : weights_(weights), forms_(graph.value_count()) {
    program_.threads = threads;
    program_.input_count = graph.inputs().size();
    for (const Port& port : graph.inputs()) NewForm(*port.value, {});
  }

  absl::Status AddNode(const Node& node, Choice choice) {
    Step step{node.name, node.sources, choice.kernel, std::move(choice.problem)};
    step.result = OperandIn(*node.output(), choice.output_layouts[0]);
    if (node.input(0)) step.argument = OperandIn(*node.input(0), choice.input_layouts[0]);
    step.tuned = choice.tuned;
    step.tunable = choice.tunable;
    if (choice.is_view()) {
      const int slot = SlotOf(*node.input(0), choice.input_layouts[0]);
      forms_[node.output()->id] = {{choice.output_layouts[0], slot}};
      step.kernel.detail = "view";
      Append(node, std::move(step));
      return absl::OkStatus();
    }

    STROP_RETURN_IF_ERROR(WithContext(Prepare(step), node.Describe()));
    for (size_t i = 0; i < step.problem.inputs.size(); ++i) {
      const Operand& input = step.problem.input(i);
      if (!input.present || step.kernel.Packs(i)) {
        step.inputs.push_back(-1);
      } else if (input.constant) {
        step.inputs.push_back(ConstantSlot(input.constant, input.layout));
      } else {
        step.inputs.push_back(SlotOf(*node.inputs[i], choice.input_layouts[i]));
      }
    }
    std::vector<Operand> outputs;
    for (size_t i = 0; i < node.outputs.size(); ++i) {
      step.outputs.push_back(NewForm(*node.outputs[i], choice.output_layouts[i]));
      outputs.push_back(OperandIn(*node.outputs[i], choice.output_layouts[i]));
    }
    if (choice.dirties_spare_channels && step.kernel.run) {
      ZeroSpareChannelsAfter(step.kernel, std::move(outputs));
    }
    Append(node, std::move(step));
    return absl::OkStatus();
  }

  Program Finish(const Graph& graph) && {
    for (const Port& port : graph.outputs()) {
      const int slot = SlotOf(*port.value, {});
      program_.outputs.push_back({slot, port.type.element, port.value->dims().value()});
    }
    return std::move(program_);
  }

 private:
  struct Form {
    Layout layout;
    int slot;
  };

  void Append(const Node& node, Step step) {
    for (const Value* input : node.inputs) step.reads.push_back(input != nullptr ? input->id : -1);
    for (const Value* output : node.outputs) {
      const auto& [layout, slot] = forms_[output->id].front();
      step.makes.push_back({output->id, output->name, OperandIn(*output, layout), slot});
    }
    program_.steps.push_back(std::move(step));
  }

  absl::Status Prepare(Step& step) {
    const auto is_empty = [](const Operand& output) { return output.count() == 0; };
    if (std::ranges::all_of(step.problem.outputs, is_empty)) return absl::OkStatus();
    const Stopwatch preparing;
    STROP_ASSIGN_OR_RETURN(step.kernel, step.def->Prepare(step.problem, weights_));
    program_.preparing_seconds += preparing.Seconds();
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
    const Operand wanted = OperandIn(value, layout);
    for (const Form& form : forms_[value.id]) {
      if (SameBytes(wanted.dims, form.layout, layout)) return form.slot;
    }
    const Form source = forms_[value.id].front();
    Step step{.name = absl::StrCat(value.name, " as ", layout.Name(wanted.rank())),
              .def = ReferenceKernel(op::kConvertLayout),
              .inputs = {source.slot},
              .outputs = {NewForm(value, layout)},
              .result = wanted,
              .argument = OperandIn(value, source.layout),
              .reads = {value.id}};
    step.problem = {FindOp(op::kConvertLayout), {}, {step.argument}, {step.result}};
    step.kernel = LayoutCopies(wanted.type, wanted.dims, source.layout, layout).ToKernel();
    return program_.steps.emplace_back(std::move(step)).outputs.front();
  }

  WeightCache& weights_;
  // By value id: the layouts in which it exists, with their slots. The producer's comes first.
  std::vector<absl::InlinedVector<Form, 2>> forms_;
  Program program_;
};

}  // namespace

int ThreadsWorthUsing(const Graph& graph, int threads) {
  return threads > 1 && GainsFromThreads(graph) ? threads : 1;
}

absl::StatusOr<Schedule> ChooseKernels(const Graph& graph, const LoweringOptions& options,
                                       int threads) {
  threads = ThreadsWorthUsing(graph, threads);
  const ThreadScope scope(threads);
  STROP_ASSIGN_OR_RETURN(auto candidates, ListCandidates(graph, options));
  return Schedule{AssignLayouts(graph, std::move(candidates)), threads};
}

absl::StatusOr<Program> Lower(const Graph& graph, Schedule schedule, WeightCache& weights) {
  const ThreadScope scope(schedule.threads);
  ProgramWriter writer(graph, schedule.threads, weights);
  auto choice = schedule.choices.begin();
  for (const Node& node : graph.nodes()) {
    STROP_RETURN_IF_ERROR(writer.AddNode(node, std::move(*choice++)));
  }
  return std::move(writer).Finish(graph);
}

}  // namespace strop
