#include "schema/ops/inference.h"

#include <algorithm>
#include <array>
#include <limits>

#include "absl/strings/str_join.h"

#include "schema/ops/signature.h"

namespace strop {
namespace {

constexpr std::array<absl::string_view, 9> kAttributeKindNames = {
    "an integer",        "a float",  "a string", "a list of integers", "a list of floats",
    "a list of strings", "a tensor", "a graph",  "a custom operator"};

absl::Status CompleteAttributes(const OpDef& op, Attributes& attrs) {
  for (const auto& [name, value] : attrs) {
    const AttributeDef* def = op.FindAttribute(name);
    if (def == nullptr) return Unsupported("the attribute ", Quoted(name), " is not supported");
    if (KindOf(value) != def->kind) {
      return Invalid("the attribute ", Quoted(name), " must be ",
                     kAttributeKindNames[static_cast<int>(def->kind)]);
    }
    if (!def->choices.empty() &&
        std::ranges::count(def->choices, absl::string_view(std::get<std::string>(value))) == 0) {
      return Unsupported(name, " is ", AttributeText(value), ", not one of ",
                         absl::StrJoin(def->choices, ", "));
    }
  }
  for (const AttributeDef& def : op.attributes) {
    if (attrs.Has(def.name)) continue;
    if (def.required) return Invalid("the attribute ", Quoted(def.name), " is missing");
    if (def.default_value) attrs.Set(def.name, *def.default_value);
  }
  return absl::OkStatus();
}

}  // namespace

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
  STROP_RETURN_IF_ERROR(CompleteAttributes(*node.op, node.attrs));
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
