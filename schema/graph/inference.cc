#include "schema/graph/inference.h"

#include <algorithm>
#include <limits>

#include "schema/graph/signature.h"

namespace strop {
std::optional<Shape> KnownElements(const Value& value) {
  if (!value.constant) return value.elements;
  if (!IsInteger(value.type.element) || value.constant.count() > kMostTrackedElements) {
    return std::nullopt;
  }
  return ToShape(value.constant.Load().ToInts());
}

std::optional<Tensor> Inference::Data(int input) const {
  const Value& value = *node_.inputs[input];
  if (!is_binding_ && value.constant) return value.constant.Load();
  const std::byte* contents = is_binding_ ? sized_[input].contents : value.contents.get();
  if (contents == nullptr) return std::nullopt;
  const Dims dims = is_binding_ ? *sized_[input].dims : value.dims().value();
  return Tensor(type(input), dims,
                Bytes::Borrow(contents, ElementCount(dims) * SizeOf(type(input))));
}

std::optional<Shape> Inference::Ints(int input) const {
  const std::optional<Tensor> data = Data(input);
  if (!data) return is_binding_ ? std::nullopt : node_.inputs[input]->elements;
  Shape numbers(data->count());
  const ElementReader<int64_t> reader = data->Read<int64_t>();
  for (int64_t i = 0; i < std::ssize(numbers); ++i) numbers[i] = reader[i];
  return numbers;
}

std::optional<Dims> Inference::ConstantInts(int input) const {
  const std::optional<Shape> elements = Ints(input);
  return elements ? ToDims(*elements) : std::nullopt;
}

std::optional<Shape> Inference::TrackedInts(int input) const {
  return is_binding_ ? std::nullopt : KnownElements(*node_.inputs[input]);
}

void Inference::SetElements(Shape elements, int output) {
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
  Inference inference(node, absl::MakeSpan(outputs));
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

absl::Status InferSizes(const Node& node, absl::Span<const SizedInput> inputs,
                        absl::Span<Dims> outputs, Dims& elements) {
  const ShapeScratch scratch;
  std::vector<Shape, ShapeAllocator<Shape>> shapes(inputs.size());
  for (size_t i = 0; i < inputs.size(); ++i) {
    if (inputs[i].dims != nullptr && !node.inputs[i]->constant)
      shapes[i] = ToShape(*inputs[i].dims);
  }
  std::vector<InferredOutput, ShapeAllocator<InferredOutput>> inferred(outputs.size());
  for (size_t i = 0; i < outputs.size(); ++i) {
    inferred[i].type.element = node.outputs[i]->type.element;
  }
  Inference inference(node, inputs, shapes, absl::MakeSpan(inferred));
  STROP_RETURN_IF_ERROR(node.op->infer(inference));
  for (size_t i = 0; i < outputs.size(); ++i) {
    const std::optional<Shape>& shape = inferred[i].type.shape;
    if (!shape || !std::ranges::all_of(*shape, &Dim::is_constant)) {
      return Unsupported("the size of its output is too large to work out");
    }
    outputs[i].resize(shape->size());
    std::ranges::transform(*shape, outputs[i].begin(), &Dim::value);
    STROP_RETURN_IF_ERROR(CheckDims(inferred[i].type.element, outputs[i]));
  }
  if (node.op->reads_only_shapes) elements = ToDims(inferred[0].elements.value()).value();
  return absl::OkStatus();
}

}  // namespace strop
