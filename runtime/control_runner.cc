#include "runtime/control_runner.h"

#include <algorithm>
#include <limits>

#include "runtime/carried_value.h"
#include "schema/graph/op_def.h"
#include "schema/ops/control_flow.h"

namespace strop {
namespace {

absl::StatusOr<int64_t> SingleValue(const TensorRef& tensor, absl::string_view what) {
  if (ElementCount(tensor.dims) != 1) {
    return Invalid(what, " has the shape ", ToString(tensor.dims), ", not one element");
  }
  return LoadElement<int64_t>(tensor.type, tensor.data, 0);
}

class IfRunner final : public ControlRunner {
 public:
  IfRunner(Planner& planner, const ControlStep& step) : ControlRunner(planner, step) {}

 private:
  absl::Status RunSubgraphs(TensorRefs registers, const RunContext& context,
                            absl::Span<const TensorRef*> outputs) override {
    STROP_ASSIGN_OR_RETURN(const int64_t holds,
                           SingleValue(*registers[step_.inputs[0]], "the condition"));
    for (size_t i = 0; i < arguments_.size(); ++i) arguments_[i] = registers[step_.inputs[1 + i]];
    STROP_ASSIGN_OR_RETURN(const TensorRefs results, Enter(holds != 0 ? 0 : 1, context));
    std::copy_n(results.begin(), outputs.size(), outputs.begin());
    return absl::OkStatus();
  }
};

class LoopRunner final : public ControlRunner {
 public:
  LoopRunner(Planner& planner, const ControlStep& step)
      : ControlRunner(planner, step),
        body_(*step.subgraphs.front()),
        carried_(step.node->params.Get<LoopParams>().carried),
        stacks_(step.node->outputs.size()) {
    // Exporters declare the iteration number and the condition as scalars or as vectors of one.
    const auto ones = [&](size_t i) {
      return Dims(std::max<int64_t>(body_.graph->inputs()[i].value->rank(), 0), 1);
    };
    counter_ = {DataType::kI64, ones(0), &iteration_};
    condition_ = {DataType::kBool, ones(1), &kTrue};
  }

 private:
  struct Stacked {
    TensorRef value;
    Buffer buffer;
  };

  absl::Status RunSubgraphs(TensorRefs registers, const RunContext& outer,
                            absl::Span<const TensorRef*> outputs) override {
    const std::vector<Register>& inputs = step_.inputs;
    const auto given = [&](size_t i) { return i < inputs.size() && inputs[i] >= 0; };
    int64_t trips = std::numeric_limits<int64_t>::max();
    int64_t goes_on = 1;
    if (given(0)) {
      STROP_ASSIGN_OR_RETURN(trips, SingleValue(*registers[inputs[0]], "the trip count"));
    }
    if (given(1)) {
      STROP_ASSIGN_OR_RETURN(goes_on, SingleValue(*registers[inputs[1]], "the condition"));
    }
    Start(registers, outputs);
    RunContext context = outer;
    for (; iteration_ < trips && goes_on != 0; ++iteration_) {
      for (size_t i = 0; i < carried_.size(); ++i) {
        targets_[1 + i] = carried_[i].Offer(/*can_undo=*/false);
      }
      STROP_ASSIGN_OR_RETURN(const TensorRefs results, Enter(0, context));
      context.keeps_plans = true;
      STROP_ASSIGN_OR_RETURN(goes_on, SingleValue(*results[0], "the body's condition"));
      for (size_t i = carried_.size(); i < outputs.size(); ++i) {
        STROP_RETURN_IF_ERROR(
            Stack(*results[1 + i], Joins(i), stacks_[i].buffer, stacks_[i].value));
      }
      for (size_t i = 0; i < carried_.size(); ++i) carried_[i].Receive(*results[1 + i]);
      for (CarriedValue& carried : carried_) carried.Commit();
    }
    return absl::OkStatus();
  }

  void Start(TensorRefs registers, absl::Span<const TensorRef*> outputs) {
    iteration_ = 0;
    arguments_[0] = &counter_;
    arguments_[1] = &condition_;
    for (size_t i = kLoopControlInputs; i < arguments_.size(); ++i) {
      arguments_[i] = registers[step_.inputs[i]];
    }
    for (size_t i = 0; i < carried_.size(); ++i) {
      carried_[i].StartAt(*std::exchange(arguments_[kLoopControlInputs + i], &carried_[i].value()));
      if (i < outputs.size()) outputs[i] = &carried_[i].value();
    }
    // The stacked (scan) outputs start empty, which is the result if the loop never runs.
    for (size_t i = carried_.size(); i < outputs.size(); ++i) {
      TensorRef& stacked = stacks_[i].value;
      stacked = {step_.node->outputs[i]->type.element, {0}, &iteration_};
      if (const std::optional<Shape>& slice = body_.graph->outputs()[1 + i].type.shape) {
        for (const Dim& size : absl::MakeSpan(*slice).subspan(Joins(i) ? 1 : 0))
          stacked.dims.push_back(size.is_constant() ? size.value() : 0);
      }
      outputs[i] = &stacked;
    }
  }

  bool Joins(size_t output) const {
    return step_.node->params.Get<LoopParams>().Joins(static_cast<int64_t>(output));
  }

  absl::Status Stack(const TensorRef& slice, bool joins, Buffer& stack, TensorRef& output) const {
    if (joins && slice.dims.empty()) return Invalid("a joined output needs an axis");
    const DimSpan row = DimSpan(slice.dims).subspan(joins ? 1 : 0);
    if (iteration_ == 0) {
      output.dims.resize(1);
      output.dims.insert(output.dims.end(), row.begin(), row.end());
    } else if (DimSpan(output.dims).subspan(1) != row) {
      return Invalid("a stacked output changes its shape from ",
                     ToString(DimSpan(output.dims).subspan(1)), " to ", ToString(row));
    }
    const size_t used = output.byte_size();
    output.dims[0] += joins ? slice.dims[0] : 1;
    STROP_RETURN_IF_ERROR(CheckDims(output.type, output.dims));
    const size_t needed = output.byte_size();
    output.data = stack.Reserve(needed > stack.capacity() ? 2 * needed : needed, used);
    if (needed > used) std::memcpy(stack.data() + used, slice.data, needed - used);
    return absl::OkStatus();
  }

  static constexpr uint8_t kTrue = 1;
  const StagedGraph& body_;
  int64_t iteration_ = 0;
  TensorRef counter_;
  TensorRef condition_;
  std::vector<CarriedValue> carried_;
  // By output of the node.
  std::vector<Stacked> stacks_;
};

}  // namespace

std::unique_ptr<ControlRunner> ControlRunner::For(Planner& planner, const ControlStep& step) {
  if (step.node->Is(op::kIf)) return std::make_unique<IfRunner>(planner, step);
  return std::make_unique<LoopRunner>(planner, step);
}

ControlRunner::ControlRunner(Planner& planner, const ControlStep& step)
    : step_(step), arguments_(step.subgraphs.front()->graph->inputs().size()) {
  for (const auto& subgraph : step.subgraphs) {
    runners_.emplace_back(planner, subgraph);
    targets_.resize(std::max(targets_.size(), subgraph->outputs.size()));
  }
}

absl::Status ControlRunner::Run(absl::Span<const TensorRef*> registers, const RunContext& context) {
  entered_ = nullptr;
  const absl::Status status = RunSubgraphs(
      registers, context, registers.subspan(step_.first_output, step_.node->outputs.size()));
  return status.ok() ? status : WithContext(status, step_.node->Describe());
}

void ControlRunner::ForgetSizes() {
  for (GraphRunner& runner : runners_) runner.ForgetSizes();
}

absl::StatusOr<TensorRefs> ControlRunner::Enter(size_t subgraph, const RunContext& context) {
  entered_ = &runners_[subgraph];
  return runners_[subgraph].Run(arguments_, context, targets_);
}

}  // namespace strop
