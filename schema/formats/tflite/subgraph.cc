#include "schema/formats/tflite/subgraph.h"

#include <algorithm>

#include "schema/formats/tflite/converters.h"
#include "schema/formats/tflite/tensors.h"

namespace strop::tflite {
namespace {

constexpr int64_t kOmittedInput = -1;

std::string NodeName(const wire::Subgraph& subgraph, const wire::Operator& op) {
  return Count(op.outputs()) > 0 ? TensorName(subgraph, op.outputs()->Get(0)) : "(no outputs)";
}

absl::Status CheckInputCount(const std::vector<Value*>& inputs, InputCount count) {
  if (std::ssize(inputs) > count.most) {
    return Invalid("it has ", inputs.size(), " inputs, and takes at most ", count.most);
  }
  const bool all_required = count.most == InputCount::kUnlimited;
  const int64_t required = std::max<int64_t>(count.required, all_required ? std::ssize(inputs) : 0);
  for (int64_t i = 0; i < required; ++i) {
    if (i >= std::ssize(inputs) || inputs[i] == nullptr) return Invalid("input ", i, " is missing");
  }
  return absl::OkStatus();
}

class SubgraphReader {
 public:
  SubgraphReader(const ModelFile& file, const wire::Subgraph& subgraph, const ReadOptions& options)
      : file_(file),
        subgraph_(subgraph),
        options_(options),
        values_(Count(subgraph.tensors())),
        records_ranks_(std::ranges::any_of(Items(subgraph.tensors()), &wire::Tensor::has_rank)) {}

  absl::StatusOr<Graph> Read(const SubgraphMetadata& metadata) && {
    const Dims inputs = Items(subgraph_.inputs());
    for (size_t i = 0; i < inputs.size(); ++i) {
      STROP_RETURN_IF_ERROR(AddInput(inputs[i], metadata.inputs[i]));
    }
    for (const wire::Operator* op : Items(subgraph_.operators())) {
      STROP_RETURN_IF_ERROR(AddOperator(*op));
    }
    const Dims outputs = Items(subgraph_.outputs());
    for (size_t i = 0; i < outputs.size(); ++i) {
      STROP_ASSIGN_OR_RETURN(Value * value, ValueOf(outputs[i]));
      graph_.AddOutput(TensorName(subgraph_, outputs[i]), value, metadata.outputs[i]);
    }
    return std::move(graph_);
  }

 private:
  absl::Status About(int64_t tensor, const absl::Status& status) const {
    return WithContext(status, absl::StrCat("tensor ", Quoted(TensorName(subgraph_, tensor))));
  }

  absl::StatusOr<TensorType> TypeOf(int64_t index) const {
    const wire::Tensor* tensor = ItemAt(subgraph_.tensors(), index);
    if (tensor == nullptr) return NoSuch("tensor", index);
    absl::StatusOr<TensorType> type = ReadTensorType(*tensor);
    return type.ok() ? type : About(index, type.status());
  }

  // Constants are added on their first use.
  absl::StatusOr<Value*> ValueOf(int64_t index) {
    const wire::Tensor* tensor = ItemAt(subgraph_.tensors(), index);
    if (tensor == nullptr) return NoSuch("tensor", index);
    if (values_[index] != nullptr) return values_[index];
    absl::StatusOr<Constant> constant = ReadConstant(file_, *tensor);
    if (!constant.ok()) return About(index, constant.status());
    if (!*constant) return About(index, Invalid("it is read before anything gives it a value"));
    return values_[index] = graph_.AddConstant(*std::move(constant), TensorName(subgraph_, index));
  }

  absl::Status AddInput(int64_t index, PortMetadata metadata) {
    STROP_ASSIGN_OR_RETURN(TensorType type, TypeOf(index));
    if (values_[index] != nullptr) return About(index, Invalid("it is listed twice as an input"));
    const wire::Tensor& tensor = *subgraph_.tensors()->Get(index);
    if (type.shape->empty() && records_ranks_ && !tensor.has_rank()) type.shape.reset();
    // Many converters wrote a batch of 1 and no free sizes, so LiteRT lets any size be replaced.
    const auto pinned = options_.input_dims.find(TensorName(subgraph_, index));
    if (pinned != options_.input_dims.end()) type.shape = ToShape(pinned->second);
    if (!type.shape || !ToDims(*type.shape)) metadata.default_dims = Items(tensor.shape());
    STROP_ASSIGN_OR_RETURN(values_[index], graph_.AddInput(TensorName(subgraph_, index),
                                                           std::move(type), std::move(metadata)));
    return absl::OkStatus();
  }

  absl::Status AddOperator(const wire::Operator& stored) {
    std::vector<Value*> inputs;
    for (const int64_t index : Items(stored.inputs())) {
      Value*& input = inputs.emplace_back();
      if (index == kOmittedInput) continue;
      STROP_ASSIGN_OR_RETURN(input, ValueOf(index));
    }
    const Dims outputs = Items(stored.outputs());
    std::vector<DataType> output_types;
    for (const int64_t index : outputs) {
      STROP_ASSIGN_OR_RETURN(const TensorType type, TypeOf(index));
      output_types.push_back(type.element);
    }

    const wire::OperatorKind& kind = *file_.model().operator_kinds()->Get(stored.kind());
    const std::string name = NodeName(subgraph_, stored);
    Operator op(graph_, subgraph_, stored, std::move(inputs), std::move(output_types));
    op.SetOrigin(name);
    const int first_new_value = graph_.value_count();
    const Converted converted = RunConverter(*FindConverter(kind), op);
    // The builder's errors name the node themselves.
    STROP_RETURN_IF_ERROR(WithContext(op.status(), OperatorName(kind)));
    STROP_RETURN_IF_ERROR(WithContext(
        converted.status(), absl::StrCat("node ", Quoted(name), " (", OperatorName(kind), ")")));
    for (size_t i = 0; i < outputs.size(); ++i) {
      Value* value = values_[outputs[i]] = converted->values[i];
      if (value->id >= first_new_value) value->name = TensorName(subgraph_, outputs[i]);
    }
    return absl::OkStatus();
  }

  static Converted RunConverter(const Converter& converter, Operator& op) {
    STROP_RETURN_IF_ERROR(CheckInputCount(op.inputs(), converter.inputs));
    if (op.output_count() == 0) return Invalid("it has no outputs");
    STROP_ASSIGN_OR_RETURN(Outputs outputs, converter.convert(op));
    if (std::ssize(outputs.values) != op.output_count()) {
      return Invalid("it has ", op.output_count(), " outputs, and should have ",
                     outputs.values.size());
    }
    for (int i = 0; i < op.output_count(); ++i) {
      const DataType type = outputs.values[i]->type.element;
      if (type != op.output_type(i)) {
        return Invalid("output ", i, " is declared as ", NameOf(op.output_type(i)),
                       ", but its inputs make it ", NameOf(type));
      }
    }
    return outputs;
  }

  const ModelFile& file_;
  const wire::Subgraph& subgraph_;
  const ReadOptions& options_;
  Graph graph_;
  // By tensor index.
  std::vector<Value*> values_;
  // Files older than has_rank leave it false everywhere. There, an empty shape is a scalar.
  bool records_ranks_;
};

}  // namespace

absl::Status FindUnsupported(const ModelFile& file, const wire::Subgraph& subgraph,
                             UnsupportedOperators& unsupported) {
  for (const wire::Operator* op : Items(subgraph.operators())) {
    const wire::OperatorKind* kind = ItemAt(file.model().operator_kinds(), op->kind());
    if (kind == nullptr) return NoSuch("operator code", op->kind());
    if (FindConverter(*kind) == nullptr) {
      unsupported.Add(OperatorName(*kind), NodeName(subgraph, *op));
    }
  }
  return absl::OkStatus();
}

absl::StatusOr<Graph> ReadSubgraph(const ModelFile& file, const wire::Subgraph& subgraph,
                                   const SubgraphMetadata& metadata, const ReadOptions& options) {
  return SubgraphReader(file, subgraph, options).Read(metadata);
}

}  // namespace strop::tflite
