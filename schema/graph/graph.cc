#include "schema/graph/graph.h"

#include <algorithm>

#include "schema/graph/inference.h"
#include "schema/graph/limits.h"
#include "schema/graph/reinference.h"

namespace strop {
namespace {

TensorType WithoutSymbols(TensorType type) {
  if (type.shape) {
    for (Dim& size : *type.shape) {
      if (!size.is_constant()) size = Dim::Unknown();
    }
  }
  return type;
}

}  // namespace

std::string DescribeNode(absl::string_view name, absl::string_view op) {
  return absl::StrCat("node ", Quoted(name), " (", Printable(op), ")");
}

absl::Status CheckInputDims(const Port& input, DimSpan dims) {
  const auto fits = [](const Dim& declared, int64_t size) {
    return !declared.is_constant() || declared.value() == size;
  };
  if (input.type.shape && !std::ranges::equal(*input.type.shape, dims, fits)) {
    return Invalid("input ", Quoted(input.name), " has the shape ", ToString(dims),
                   ", but the model needs ", ToString(*input.type.shape));
  }
  const absl::Status status = CheckDims(input.type.element, dims);
  return status.ok() ? status : WithContext(status, absl::StrCat("input ", Quoted(input.name)));
}

std::string Node::Describe() const { return DescribeNode(name, op->name()); }

Value* Graph::NewValue(std::string name, TensorType type) {
  Value& value = values_.emplace_back();
  value.id = value_count() - 1;
  value.name = std::move(name);
  value.type = std::move(type);
  NameUnknownSizes(value);
  return &value;
}

absl::StatusOr<Value*> Graph::AddInput(std::string name, TensorType type, PortMetadata metadata) {
  if (const absl::Status status = CheckType(type); !status.ok()) {
    return WithContext(status, absl::StrCat("input ", Quoted(name)));
  }
  Value* value = NewValue(name, WithoutSymbols(type));
  inputs_.push_back({std::move(name), std::move(type), value, std::move(metadata)});
  return value;
}

Value* Graph::AddConstant(Constant constant, std::string name) {
  Value* value = NewValue(std::move(name), {constant.type(), ToShape(constant.dims())});
  value->constant = std::move(constant);
  return value;
}

absl::StatusOr<Node*> Graph::AddNode(NodeSpec spec, Node* before) {
  STROP_RETURN_IF_ERROR(CheckNodeCount(nodes_.size() + 1));
  Node node;
  node.op = spec.op;
  node.name = std::move(spec.name);
  node.sources = spec.sources.empty() ? std::vector{node.name} : std::move(spec.sources);
  node.inputs = std::move(spec.inputs);
  while (!node.inputs.empty() && node.inputs.back() == nullptr) node.inputs.pop_back();
  node.params = std::move(spec.params);

  absl::StatusOr<std::vector<InferredOutput>> outputs = CheckAndInfer(node, spec.output_count);
  if (!outputs.ok()) return WithContext(outputs.status(), node.Describe());

  const auto position = nodes_.insert(before ? before->position_ : nodes_.end(), std::move(node));
  Node* added = &*position;
  added->position_ = position;
  for (Value* input : added->inputs) {
    if (input != nullptr) input->readers.push_back(added);
  }
  for (InferredOutput& output : *outputs) {
    const size_t index = added->outputs.size();
    Value* value = NewValue(index == 0 ? added->name : absl::StrCat(added->name, ":", index),
                            std::move(output.type));
    value->elements = std::move(output.elements);
    value->producer = added;
    added->outputs.push_back(value);
  }
  return added;
}

void Graph::AddOutput(std::string name, Value* value, PortMetadata metadata,
                      std::shared_ptr<const Quantization> quantization) {
  ++value->output_uses;
  outputs_.push_back({std::move(name), WithoutSymbols(value->type), value, std::move(metadata)});
  if (quantization) outputs_.back().type.quantization = std::move(quantization);
}

void Graph::ReplaceUses(Value* old_value, Value* new_value) {
  if (old_value == new_value) return;
  for (Node* reader : std::exchange(old_value->readers, {})) {
    *std::find(reader->inputs.begin(), reader->inputs.end(), old_value) = new_value;
    new_value->readers.push_back(reader);
  }
  if (old_value->output_uses == 0) return;
  new_value->output_uses += std::exchange(old_value->output_uses, 0);
  for (Port& port : outputs_) {
    if (port.value == old_value) port.value = new_value;
  }
}

void Graph::RemoveNode(Node* node) {
  for (Value* input : node->inputs) {
    if (input == nullptr) continue;
    input->readers.erase(std::find(input->readers.begin(), input->readers.end(), node));
  }
  for (Value* output : node->outputs) output->producer = nullptr;
  nodes_.erase(node->position_);
}

int Graph::RemoveDeadNodes() {
  int removed = 0;
  for (auto after = nodes_.end(); after != nodes_.begin();) {
    Node& node = *std::prev(after);
    if (std::ranges::any_of(node.outputs, &Value::is_used)) {
      --after;
    } else {
      RemoveNode(&node);
      ++removed;
    }
  }
  return removed;
}

}  // namespace strop
