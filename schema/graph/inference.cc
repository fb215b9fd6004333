#include "schema/graph/inference.h"

#include <algorithm>
#include <limits>

#include "schema/graph/signature.h"

namespace strop {
std::optional<std::vector<Dim>> KnownElements(const Value& value) {
  if (!value.constant) return value.elements;
  if (!IsInteger(value.type.element) || value.constant.count() > kMostTrackedElements) {
    return std::nullopt;
  }
  return ToShape(value.constant.Load().ToInts());
}

std::optional<Tensor> Inference::Data(int input) {
  if (const Constant& constant = node_.inputs[input]->constant) return constant.Load();
  node_.awaited_inputs.push_back(input);
  return std::nullopt;
}

std::optional<std::vector<Dim>> Inference::Ints(int input) {
  const Value& value = *node_.inputs[input];
  if (value.constant) return ToShape(value.constant.Load().ToInts());
  if (!value.elements || !ToDims(*value.elements)) node_.awaited_inputs.push_back(input);
  return value.elements;
}

std::optional<Dims> Inference::ConstantInts(int input) {
  const std::optional<std::vector<Dim>> elements = Ints(input);
  return elements ? ToDims(*elements) : std::nullopt;
}

std::optional<std::vector<Dim>> Inference::TrackedInts(int input) const {
  return KnownElements(*node_.inputs[input]);
}

void Inference::SetElements(std::vector<Dim> elements, int output) {
  const DataType type = outputs_[output].type.element;
  if (type != DataType::kI32 && type != DataType::kI64) return;
  if (std::ssize(elements) > kMostTrackedElements) return;
  for (Dim& element : elements) {
    if (type == DataType::kI32 && element.is_constant()) {
      element = static_cast<int32_t>(element.value());  // Wraps, as the kernel will.
    }
  }
  outputs_[output].elements = std::move(elements);
}

absl::StatusOr<std::vector<InferredOutput>> CheckAndInfer(Node& node, int output_count) {
  const ParamsType* params_type = node.op->id.params_type;
  if (node.params.type() == nullptr) node.params = Params::Defaults(*params_type);
  if (node.params.type() != params_type) return Invalid("it has another operator's parameters");
  STROP_ASSIGN_OR_RETURN(const std::vector<DataType> types, MatchSignature(node, output_count));
  std::vector<InferredOutput> outputs;
  outputs.reserve(types.size());
  for (const DataType type : types) outputs.push_back({{type}});

  if (std::ranges::any_of(node.inputs, [](const Value* v) { return v && v->rank() < 0; })) {
    return outputs;
  }
  Inference inference(node, outputs);
  STROP_RETURN_IF_ERROR(node.op->infer(inference));
  for (InferredOutput& output : outputs) {
    STROP_RETURN_IF_ERROR(CheckType(output.type));
    if (output.elements &&
        (!output.type.shape || Product(*output.type.shape) != std::ssize(*output.elements))) {
      output.elements.reset();
    }
  }
  return outputs;
}

}  // namespace strop
