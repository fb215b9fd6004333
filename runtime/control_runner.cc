#include "runtime/control_runner.h"

#include <array>
#include <limits>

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
  explicit IfRunner(const ControlStep& step) : ControlRunner(step) {}

 private:
  absl::Status RunSubgraphs(absl::Span<const TensorRef> values, const RunContext& context,
                            absl::Span<TensorRef> outputs) override {
    STROP_ASSIGN_OR_RETURN(const int64_t holds,
                           SingleValue(values[node_.inputs[0]], "the condition"));
    for (size_t i = 0; i < arguments_.size(); ++i) arguments_[i] = values[node_.inputs[1 + i]];
    STROP_ASSIGN_OR_RETURN(const auto results, Enter(holds != 0 ? 0 : 1, context));
    std::copy_n(results.begin(), outputs.size(), outputs.begin());
    return absl::OkStatus();
  }
};

class LoopRunner final : public ControlRunner {
 public:
  explicit LoopRunner(const ControlStep& step)
      : ControlRunner(step),
        body_(*node_.params.Get<LoopParams>().body),
        carried_(node_.params.Get<LoopParams>().carried),
        stacks_(node_.output_types.size()) {}

 private:
  absl::Status RunSubgraphs(absl::Span<const TensorRef> values, const RunContext& context,
                            absl::Span<TensorRef> outputs) override {
    const auto given = [&](size_t i) { return i < node_.inputs.size() && node_.inputs[i] >= 0; };
    int64_t trips = std::numeric_limits<int64_t>::max();
    int64_t goes_on = 1;
    if (given(0)) {
      STROP_ASSIGN_OR_RETURN(trips, SingleValue(values[node_.inputs[0]], "the trip count"));
    }
    if (given(1)) {
      STROP_ASSIGN_OR_RETURN(goes_on, SingleValue(values[node_.inputs[1]], "the condition"));
    }
    Start(values, outputs);
    for (; iteration_ < trips && goes_on != 0; ++iteration_) {
      STROP_ASSIGN_OR_RETURN(const auto results, Enter(0, context));
      STROP_ASSIGN_OR_RETURN(goes_on, SingleValue(results[0], "the body's condition"));
      for (size_t i = carried_.size(); i < outputs.size(); ++i) {
        STROP_RETURN_IF_ERROR(Stack(results[1 + i], stacks_[i], outputs[i]));
      }
      // Loop-carried values are double-buffered: a result may alias the body's arena or another
      // carried input, so it is copied to a buffer that this iteration did not read.
      for (size_t i = 0; i < carried_.size(); ++i) {
        arguments_[kLoopControlInputs + i] = carried_[i][iteration_ % 2].Keep(results[1 + i]);
      }
    }
    for (size_t i = 0; i < std::min(carried_.size(), outputs.size()); ++i) {
      outputs[i] = arguments_[kLoopControlInputs + i];
    }
    return absl::OkStatus();
  }

  void Start(absl::Span<const TensorRef> values, absl::Span<TensorRef> outputs) {
    iteration_ = 0;
    // Exporters declare the iteration number and the condition as scalars or as vectors of one.
    const auto ones = [&](size_t i) {
      return Dims(std::max<int64_t>(body_.inputs()[i].value->rank(), 0), 1);
    };
    arguments_[0] = {DataType::kI64, ones(0), &iteration_};
    arguments_[1] = {DataType::kBool, ones(1), &kTrue};
    for (size_t i = kLoopControlInputs; i < arguments_.size(); ++i) {
      arguments_[i] = values[node_.inputs[i]];
    }
    // The stacked (scan) outputs start empty, which is the result if the loop never runs.
    for (size_t i = carried_.size(); i < outputs.size(); ++i) {
      outputs[i] = {node_.output_types[i], {0}, &iteration_};
      if (const std::optional<Shape>& slice = body_.outputs()[1 + i].type.shape) {
        for (const Dim& size : *slice)
          outputs[i].dims.push_back(size.is_constant() ? size.value() : 0);
      }
    }
  }

  absl::Status Stack(const TensorRef& slice, Buffer& stack, TensorRef& output) const {
    if (iteration_ == 0) {
      output.dims = slice.dims;
      output.dims.insert(output.dims.begin(), 0);
    } else if (DimSpan(output.dims).subspan(1) != DimSpan(slice.dims)) {
      return Invalid("a stacked output changes its shape from ",
                     ToString(DimSpan(output.dims).subspan(1)), " to ", ToString(slice.dims));
    }
    const size_t used = output.byte_size();
    ++output.dims[0];
    STROP_RETURN_IF_ERROR(CheckDims(output.type, output.dims));
    const size_t needed = output.byte_size();
    output.data = stack.Reserve(needed > stack.capacity() ? 2 * needed : needed, used);
    if (needed > used) std::memcpy(stack.data() + used, slice.data, needed - used);
    return absl::OkStatus();
  }

  static constexpr uint8_t kTrue = 1;
  const Graph& body_;
  int64_t iteration_ = 0;
  std::vector<std::array<Buffer, 2>> carried_;
  // The memory of the stacked outputs, by output index.
  std::vector<Buffer> stacks_;
};

}  // namespace

std::unique_ptr<ControlRunner> ControlRunner::For(const ControlStep& step) {
  if (step.node.op->id == op::kIf) return std::make_unique<IfRunner>(step);
  return std::make_unique<LoopRunner>(step);
}

ControlRunner::ControlRunner(const ControlStep& step)
    : node_(step.node), arguments_(step.subgraphs.front()->graph().inputs().size()) {
  for (const auto& planner : step.subgraphs) runners_.emplace_back(*planner);
}

absl::Status ControlRunner::Run(absl::Span<const TensorRef> values, const RunContext& context,
                                absl::Span<TensorRef> outputs) {
  entered_ = nullptr;
  const absl::Status status = RunSubgraphs(values, context, outputs);
  return status.ok() ? status : WithContext(status, DescribeNode(node_.name, node_.op->name()));
}

uint64_t ControlRunner::held_bytes() const {
  uint64_t bytes = 0;
  for (const GraphRunner& runner : runners_) bytes += runner.held_bytes();
  return bytes;
}

absl::StatusOr<absl::Span<const TensorRef>> ControlRunner::Enter(size_t subgraph,
                                                                 const RunContext& context) {
  entered_ = &runners_[subgraph];
  return runners_[subgraph].Run(arguments_, context);
}

}  // namespace strop
