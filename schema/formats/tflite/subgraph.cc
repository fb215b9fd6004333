#include "schema/formats/tflite/subgraph.h"

#include <algorithm>

#include "schema/formats/tflite/conversion.h"
#include "schema/formats/tflite/tensors.h"
#include "schema/graph/limits.h"
#include "schema/ops/math/chain.h"

namespace strop::tflite {
namespace {

constexpr int64_t kOmittedInput = -1;
constexpr int kDeepestCall = 16;

std::string NodeName(const wire::Subgraph& subgraph, const wire::Operator& op) {
  return Count(op.outputs()) > 0 ? TensorName(subgraph, op.outputs()->Get(0)) : "(no outputs)";
}

absl::Status AboutTensor(const wire::Subgraph& subgraph, int64_t index,
                         const absl::Status& status) {
  if (status.ok()) return status;
  return WithContext(status, absl::StrCat("tensor ", Quoted(TensorName(subgraph, index))));
}

absl::StatusOr<TensorType> TypeOfTensor(const wire::Subgraph& subgraph, int64_t index) {
  const wire::Tensor* tensor = ItemAt(subgraph.tensors(), index);
  if (tensor == nullptr) return NoSuch("tensor", index);
  absl::StatusOr<TensorType> type = ReadTensorType(*tensor);
  return type.ok() ? type : AboutTensor(subgraph, index, type.status());
}

absl::StatusOr<TensorType> TypeOfPort(const wire::Subgraph& subgraph, int64_t index) {
  STROP_ASSIGN_OR_RETURN(TensorType type, TypeOfTensor(subgraph, index));
  STROP_RETURN_IF_ERROR(
      AboutTensor(subgraph, index, RefuseBlockScheme(*subgraph.tensors()->Get(index))));
  const wire::ElementType element = subgraph.tensors()->Get(index)->type();
  if (element != wire::ElementType::RESOURCE && PackedBits(element) == 0) return type;
  return AboutTensor(subgraph, index,
                     Unsupported("an input or output cannot be ", ElementTypeName(element)));
}

class SubgraphReader {
 public:
  SubgraphReader(Scope& scope, int64_t index)
      : scope_(scope),
        import_(scope.import()),
        index_(index),
        subgraph_(*import_.file.model().subgraphs()->Get(index)),
        values_(Count(subgraph_.tensors())) {}

  absl::StatusOr<std::vector<Value*>> Read(const std::vector<Value*>& arguments) {
    STROP_RETURN_IF_ERROR(CheckNodeCount(Count(subgraph_.operators())));
    import_.work_left -= 1 + std::ssize(values_) + Count(subgraph_.operators());
    if (import_.work_left < 0) return Unsupported("the model calls its subgraphs too often");
    const Dims inputs = Items(subgraph_.inputs());
    if (inputs.size() != arguments.size()) {
      return Invalid("subgraph ", index_, " has ", inputs.size(), " inputs, and gets ",
                     arguments.size());
    }
    for (size_t i = 0; i < inputs.size(); ++i) STROP_RETURN_IF_ERROR(Bind(inputs[i], arguments[i]));
    for (const wire::Operator* op : Items(subgraph_.operators())) {
      STROP_RETURN_IF_ERROR(AddOperator(*op));
    }
    std::vector<Value*> results;
    for (const int64_t index : Items(subgraph_.outputs())) {
      STROP_ASSIGN_OR_RETURN(results.emplace_back(), ValueOf(index));
    }
    return results;
  }

 private:
  absl::Status About(int64_t tensor, const absl::Status& status) const {
    return AboutTensor(subgraph_, tensor, status);
  }

  absl::Status Bind(int64_t index, Value* argument) {
    STROP_ASSIGN_OR_RETURN(const TensorType type, TypeOfTensor(subgraph_, index));
    if (values_[index] != nullptr) return About(index, Invalid("it is listed twice as an input"));
    if (type.element != argument->type.element) {
      return About(index, Invalid("it is ", NameOf(type.element), ", and gets ",
                                  NameOf(argument->type.element)));
    }
    values_[index] = argument;
    return absl::OkStatus();
  }

  // A tensor that is given as an input is the caller's to keep, even if it is marked as a variable.
  bool IsState(int64_t index) const {
    return values_[index] == nullptr && subgraph_.tensors()->Get(index)->is_variable();
  }

  absl::StatusOr<int> StateVariable(int64_t index) {
    Variables& variables = import_.variables;
    const int variable = variables.Find(absl::StrCat("tensor ", index_, " ", index),
                                        TensorName(subgraph_, index), index_);
    if (variables.has_type(variable)) return variable;
    const absl::StatusOr<Constant> initial =
        ReadInitialState(import_.file, *subgraph_.tensors()->Get(index));
    if (!initial.ok()) return About(index, initial.status());
    STROP_RETURN_IF_ERROR(variables.SetInitial(variable, *initial));
    return variable;
  }

  // Constants are added on their first use.
  absl::StatusOr<Value*> ValueOf(int64_t index) {
    const wire::Tensor* tensor = ItemAt(subgraph_.tensors(), index);
    if (tensor == nullptr) return NoSuch("tensor", index);
    if (values_[index] != nullptr) return values_[index];
    if (IsState(index)) {
      STROP_ASSIGN_OR_RETURN(const int variable, StateVariable(index));
      return scope_.Read(variable);
    }
    absl::StatusOr<Constant> constant = import_.SharedConstant(*tensor);
    if (!constant.ok()) return About(index, constant.status());
    if (!*constant) return About(index, Invalid("it is read before anything gives it a value"));
    return values_[index] =
               scope_.graph().AddConstant(*std::move(constant), TensorName(subgraph_, index));
  }

  absl::Status SetValue(int64_t index, Value* value) {
    if (IsState(index)) {
      STROP_ASSIGN_OR_RETURN(const int variable, StateVariable(index));
      return scope_.Write(variable, value);
    }
    values_[index] = value;
    return absl::OkStatus();
  }

  // LiteRT frees a called subgraph's memory after each call, so its variable tensors start afresh.
  // They last only from one iteration of a WHILE to the next.
  absl::Status ResetVariableTensors() {
    Dims inputs = Items(subgraph_.inputs());
    std::ranges::sort(inputs);
    for (int64_t index = 0; index < std::ssize(values_); ++index) {
      if (!IsState(index) || std::ranges::binary_search(inputs, index)) continue;
      STROP_ASSIGN_OR_RETURN(const int variable, StateVariable(index));
      Value* initial = scope_.graph().AddConstant(import_.variables.initial(variable),
                                                  TensorName(subgraph_, index));
      STROP_RETURN_IF_ERROR(scope_.Write(variable, initial));
    }
    return absl::OkStatus();
  }

  absl::Status AddOperator(const wire::Operator& stored) {
    const Dims input_tensors = Items(stored.inputs());
    std::vector<Value*> inputs;
    for (const int64_t index : input_tensors) {
      Value*& input = inputs.emplace_back();
      if (index == kOmittedInput) continue;
      STROP_ASSIGN_OR_RETURN(input, ValueOf(index));
    }
    const Dims outputs = Items(stored.outputs());
    for (const int64_t index : Chain({outputs, Items(stored.intermediates())})) {
      const wire::Tensor* tensor = ItemAt(subgraph_.tensors(), index);
      if (tensor == nullptr) return NoSuch("tensor", index);
      STROP_RETURN_IF_ERROR(About(index, CheckTensor(*tensor).status()));
    }

    const wire::OperatorKind& kind = *import_.file.model().operator_kinds()->Get(stored.kind());
    const Converter& converter = *FindConverter(kind, import_.options);
    for (const int64_t called : CalledSubgraphs(converter.code, stored)) {
      STROP_RETURN_IF_ERROR(SubgraphReader(scope_, called).ResetVariableTensors());
    }
    Operator op(scope_, subgraph_, stored, NodeName(subgraph_, stored), std::move(inputs));
    const int first_new_value = scope_.graph().value_count();
    const Converted converted = RunConverter(converter, op);
    // The builder's errors name the node themselves.
    if (!op.status().ok()) return WithContext(op.status(), OperatorName(kind));
    if (!converted.ok()) {
      return WithContext(converted.status(), DescribeNode(op.name(), OperatorName(kind)));
    }
    for (const auto& [input, value] : op.new_states()) {
      if (!subgraph_.tensors()->Get(input_tensors[input])->is_variable()) continue;
      STROP_RETURN_IF_ERROR(SetValue(input_tensors[input], value));
    }
    for (size_t i = 0; i < outputs.size(); ++i) {
      Value* value = converted->values[i];
      if (value->id >= first_new_value) value->name = TensorName(subgraph_, outputs[i]);
      STROP_RETURN_IF_ERROR(SetValue(outputs[i], value));
    }
    return absl::OkStatus();
  }

  Scope& scope_;
  Import& import_;
  int64_t index_;
  const wire::Subgraph& subgraph_;
  // By tensor index.
  std::vector<Value*> values_;
};

absl::StatusOr<std::vector<Value*>> AddInputPorts(Graph& graph, const wire::Subgraph& subgraph,
                                                  const SubgraphMetadata& all_metadata,
                                                  const ReadOptions& options) {
  // Files older than has_rank leave it false everywhere. There, an empty shape is a scalar.
  const bool records_ranks =
      std::ranges::any_of(Items(subgraph.tensors()), &wire::Tensor::has_rank);
  std::vector<Value*> values;
  for (const int64_t index : Items(subgraph.inputs())) {
    STROP_ASSIGN_OR_RETURN(TensorType type, TypeOfPort(subgraph, index));
    const wire::Tensor& tensor = *subgraph.tensors()->Get(index);
    if (type.shape->empty() && records_ranks && !tensor.has_rank()) type.shape.reset();
    // Many converters wrote a batch of 1 and no dynamic dimensions, so LiteRT lets any size be
    // replaced.
    const auto pinned = options.input_dims.find(TensorName(subgraph, index));
    if (pinned != options.input_dims.end()) type.shape = ToShape(pinned->second);
    PortMetadata metadata = all_metadata.inputs[values.size()];
    if (!type.shape || !ToDims(*type.shape)) metadata.default_dims = SuggestedDims(tensor);
    STROP_ASSIGN_OR_RETURN(
        values.emplace_back(),
        graph.AddInput(TensorName(subgraph, index), std::move(type), std::move(metadata)));
  }
  return values;
}

}  // namespace

absl::StatusOr<std::vector<int64_t>> FindUnsupported(const Import& import,
                                                     const wire::Subgraph& subgraph,
                                                     UnsupportedOperators& unsupported) {
  std::vector<int64_t> called;
  for (const wire::Operator* op : Items(subgraph.operators())) {
    const wire::OperatorKind* kind = ItemAt(import.file.model().operator_kinds(), op->kind());
    if (kind == nullptr) return NoSuch("operator code", op->kind());
    const Converter* converter = FindConverter(*kind, import.options);
    if (converter == nullptr) {
      unsupported.Add(OperatorName(*kind), NodeName(subgraph, *op));
    } else {
      std::ranges::copy(CalledSubgraphs(converter->code, *op), std::back_inserter(called));
    }
  }
  return called;
}

absl::StatusOr<std::vector<Value*>> ImportSubgraph(Scope& scope, int64_t index,
                                                   const std::vector<Value*>& arguments) {
  int& depth = scope.import().call_depth;
  if (depth > kDeepestCall) {
    return Unsupported("subgraphs call each other more than ", kDeepestCall, " deep");
  }
  ++depth;
  absl::StatusOr<std::vector<Value*>> results = SubgraphReader(scope, index).Read(arguments);
  --depth;
  return results;
}

absl::StatusOr<Signature> ReadEntrySubgraph(Import& import, int64_t index,
                                            const SubgraphMetadata& metadata) {
  const wire::Subgraph& subgraph = *import.file.model().subgraphs()->Get(index);
  Signature signature;
  Graph& graph = signature.graph;
  Scope scope(import, graph);
  STROP_ASSIGN_OR_RETURN(const std::vector<Value*> inputs,
                         AddInputPorts(graph, subgraph, metadata, import.options));
  STROP_ASSIGN_OR_RETURN(const std::vector<Value*> results, ImportSubgraph(scope, index, inputs));
  const Dims outputs = Items(subgraph.outputs());
  for (size_t i = 0; i < outputs.size(); ++i) {
    STROP_ASSIGN_OR_RETURN(const TensorType type, TypeOfPort(subgraph, outputs[i]));
    graph.AddOutput(TensorName(subgraph, outputs[i]), results[i], metadata.outputs[i],
                    type.quantization);
  }
  for (const int variable : scope.effects().written) {
    graph.AddOutput(import.variables.name(variable), scope.Read(variable));
    signature.variables_written.push_back(variable);
  }
  signature.variables_read = scope.inputs();
  // Most of them are transposes that their only reader has bypassed.
  if (import.options.anticipates_passes) graph.RemoveDeadNodes();
  return signature;
}

}  // namespace strop::tflite
