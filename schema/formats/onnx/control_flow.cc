// If, Loop and Scan. The graph's subgraphs are closed, so what ONNX's read from outside by name
// becomes further inputs.
#include "schema/ops/control_flow.h"

#include "schema/formats/onnx/adapters.h"
#include "schema/formats/onnx/graph_importer.h"
#include "schema/ops/math/elementwise.h"
#include "schema/ops/movement/indexing.h"
#include "schema/ops/shape_rules.h"

namespace strop::onnx {
namespace {

using Values = std::vector<Value*>;

// Whether a subgraph's inputs are declared with the shapes of their arguments. A subgraph that does
// not suit those shapes is imported again without them, as it may be there for other shapes and
// never run.
enum class InputShapes : uint8_t { kKept, kDropped };

absl::StatusOr<const GraphProto*> SubgraphProto(const NodeImport& node, absl::string_view name) {
  const auto found = node.subgraphs.find(name);
  if (found == node.subgraphs.end()) return Invalid("the graph ", Quoted(name), " is missing");
  return found->second;
}

// The outer values that a node passes on. Constants are copied into the subgraph instead.
absl::StatusOr<Values> Captures(const NodeImport& node) {
  Values captures;
  for (const absl::string_view name : node.proto.captures) {
    STROP_ASSIGN_OR_RETURN(const Binding outer, node.scope->Resolve(name));
    if (outer.value != nullptr && !outer.value->constant) captures.push_back(outer.value);
  }
  return captures;
}

class SubgraphWriter {
 public:
  SubgraphWriter(const NodeImport& node, InputShapes shapes)
      : node_(node), shapes_(shapes), builder_(*graph_) {
    builder_.SetOrigin(node.proto.name);
  }

  Decomposer& builder() { return builder_; }

  // Every type here has passed CheckType.
  Value* AddInput(const std::string& name, const TensorType& type) {
    return *graph_->AddInput(name, type);
  }
  Value* AddInputFor(const Value* outer) {
    return AddInput(outer->name,
                    shapes_ == InputShapes::kKept ? outer->type : TensorType{outer->type.element});
  }

  // Adds the inputs for the captures, and then the nodes.
  absl::StatusOr<Values> Import(const GraphProto& proto, const Values& arguments) {
    STROP_RETURN_IF_ERROR(builder_.status());
    GraphImporter inner = node_.scope->Nested(*graph_);
    for (const absl::string_view name : node_.proto.captures) {
      STROP_ASSIGN_OR_RETURN(Binding binding, node_.scope->Resolve(name));
      if (const Value* outer = binding.value) {
        binding.value = outer->constant ? graph_->AddConstant(outer->constant, outer->name)
                                        : AddInputFor(outer);
      }
      inner.Capture(name, binding);
    }
    return inner.ImportBody(proto, arguments);
  }

  std::shared_ptr<const Graph> Finish(const Values& outputs) {
    for (Value* output : outputs) graph_->AddOutput(output->name, output);
    return graph_;
  }

 private:
  const NodeImport& node_;
  InputShapes shapes_;
  std::shared_ptr<Graph> graph_ = std::make_shared<Graph>();
  Decomposer builder_;
};

using Written = absl::StatusOr<std::shared_ptr<const Graph>>;

Written WriteForAnyShapes(absl::FunctionRef<Written(InputShapes)> write) {
  Written graph = write(InputShapes::kKept);
  return absl::IsInvalidArgument(graph.status()) ? write(InputShapes::kDropped) : graph;
}

// Makes unknown whatever in `type`'s shape `next` does not share. Returns whether that changed it.
bool Generalize(TensorType& type, const TensorType& next) {
  if (!type.shape) return false;
  if (!next.shape || next.shape->size() != type.shape->size()) {
    type.shape.reset();
    return true;
  }
  bool changed = false;
  for (size_t axis = 0; axis < type.shape->size(); ++axis) {
    Dim& size = (*type.shape)[axis];
    if (!size.is_constant() || size == (*next.shape)[axis]) continue;
    size = Dim::Unknown();
    changed = true;
  }
  return changed;
}

// Takes the iteration, the condition and the carried values. Gives the body's outputs.
using BodyRule = absl::FunctionRef<absl::StatusOr<Values>(SubgraphWriter&, const Values&)>;

// Starts from the shapes of the first iteration, and generalizes them until the body preserves
// them.
Written WriteLoopBody(const NodeImport& node, InputShapes shapes, const Shape& counter_shape,
                      const Values& carried, BodyRule rule) {
  std::vector<TensorType> types;
  for (const Value* value : carried) {
    types.push_back(shapes == InputShapes::kKept ? value->type : TensorType{value->type.element});
  }
  while (true) {
    SubgraphWriter writer(node, shapes);
    Values arguments = {writer.AddInput("iteration", {DataType::kI64, counter_shape}),
                        writer.AddInput("condition", {DataType::kBool, Shape()})};
    for (size_t i = 0; i < carried.size(); ++i) {
      arguments.push_back(writer.AddInput(carried[i]->name, types[i]));
    }
    STROP_ASSIGN_OR_RETURN(const Values outputs, rule(writer, arguments));
    if (outputs.size() <= carried.size()) return Invalid("the body has too few outputs");
    bool changed = false;
    for (size_t i = 0; i < carried.size(); ++i)
      changed |= Generalize(types[i], outputs[1 + i]->type);
    if (!changed) return writer.Finish(outputs);
  }
}

// `inputs` lacks only the captures.
absl::Status EmitLoop(NodeImport& node, Values inputs, const Shape& counter_shape,
                      const Values& carried, BodyRule rule) {
  STROP_ASSIGN_OR_RETURN(const auto body, WriteForAnyShapes([&](InputShapes shapes) {
                           return WriteLoopBody(node, shapes, counter_shape, carried, rule);
                         }));
  STROP_ASSIGN_OR_RETURN(const Values captures, Captures(node));
  inputs.insert(inputs.end(), captures.begin(), captures.end());
  node.outputs = node.builder.AddWithOutputs(node.output_count(), op::kLoop, std::move(inputs),
                                             {.body = body, .carried = std::ssize(carried)});
  return absl::OkStatus();
}

absl::Status RequireFrom(const NodeImport& node, int first) {
  for (int i = first; i < std::ssize(node.inputs); ++i) STROP_RETURN_IF_ERROR(node.Require({i}));
  return absl::OkStatus();
}

// One number for each of `count` scanned tensors, by default 0.
absl::StatusOr<Dims> TakePerScan(NodeImport& node, absl::string_view name, size_t count) {
  STROP_ASSIGN_OR_RETURN(Dims numbers, node.TakeOr<Dims>(name, Dims(count, 0)));
  if (numbers.size() != count)
    return Invalid(name, " has ", numbers.size(), " numbers, not ", count);
  return numbers;
}

absl::StatusOr<Value*> ScanLength(Decomposer& builder, const Values& scanned, DimSpan axes) {
  Dim length = Dim::Unknown();
  Values lengths;
  for (size_t i = 0; i < scanned.size(); ++i) {
    lengths.push_back(builder.SizeOfAxis(scanned[i], axes[i]));
    if (scanned[i]->rank() < 0) continue;
    STROP_ASSIGN_OR_RETURN(const int64_t axis, CheckAxis(axes[i], scanned[i]->rank()));
    const Dim& size = (*scanned[i]->type.shape)[axis];
    if (Differ(size, length)) return Invalid("the scanned inputs differ in length");
    if (size.is_constant()) length = size;
  }
  // Loop over the longest input, so that lengths that differ at run time fail at the end of the
  // shortest.
  return lengths.size() == 1 ? lengths.front() : builder.Add(op::kMax, lengths);
}

// A Loop stacks along axis 0, in the order of its iterations.
absl::Status ArrangeScanOutputs(NodeImport& node, size_t states, size_t stacks) {
  STROP_ASSIGN_OR_RETURN(const Dims axes, TakePerScan(node, "scan_output_axes", stacks));
  STROP_ASSIGN_OR_RETURN(const Dims backwards, TakePerScan(node, "scan_output_directions", stacks));
  for (size_t i = 0; i < stacks && states + i < node.outputs.size(); ++i) {
    Value*& stack = node.outputs[states + i];
    if (backwards[i] != 0) stack = node.builder.Reversed(stack, 0);
    if (axes[i] == 0) continue;
    const int64_t rank = stack->rank() < 0 ? kMaxRank : stack->rank();
    STROP_RETURN_IF_ERROR(CheckAxis(axes[i], rank).status());
    stack = node.builder.RotateAxes(stack, 0, 1, axes[i] == -1 ? kMaxRank : axes[i] + 1);
  }
  return absl::OkStatus();
}

}  // namespace

absl::Status ImportIf(NodeImport& node) {
  for (const char* name : {"then_branch", "else_branch"}) {
    STROP_ASSIGN_OR_RETURN(const GraphProto* proto, SubgraphProto(node, name));
    STROP_ASSIGN_OR_RETURN(auto branch, WriteForAnyShapes([&](InputShapes shapes) -> Written {
                             SubgraphWriter writer(node, shapes);
                             STROP_ASSIGN_OR_RETURN(const Values outputs,
                                                    writer.Import(*proto, {}));
                             return writer.Finish(outputs);
                           }));
    node.attrs.Set(name, std::move(branch));
  }
  STROP_ASSIGN_OR_RETURN(const Values captures, Captures(node));
  node.inputs.insert(node.inputs.end(), captures.begin(), captures.end());
  return node.Emit();
}

absl::Status ImportLoop(NodeImport& node) {
  STROP_ASSIGN_OR_RETURN(const GraphProto* proto, SubgraphProto(node, "body"));
  STROP_RETURN_IF_ERROR(RequireFrom(node, kLoopControlInputs));
  if (proto->inputs.size() < kLoopControlInputs) return Invalid("the body has too few inputs");
  if (node.inputs.size() < kLoopControlInputs) node.inputs.resize(kLoopControlInputs);
  // Exporters declare the iteration and the condition as scalars or as vectors of one.
  const auto is_vector = [&](size_t i) {
    return proto->inputs[i].shape && proto->inputs[i].shape->size() == 1;
  };
  const Values carried(node.inputs.begin() + kLoopControlInputs, node.inputs.end());
  return EmitLoop(node, node.inputs, is_vector(0) ? Shape{1} : Shape(), carried,
                  [&](SubgraphWriter& writer, Values arguments) {
                    if (is_vector(1)) arguments[1] = writer.builder().Unsqueeze(arguments[1], {0});
                    return writer.Import(*proto, arguments);
                  });
}

// A Loop whose body picks its slices out of the scanned inputs.
absl::Status ImportScan(NodeImport& node) {
  STROP_ASSIGN_OR_RETURN(const GraphProto* proto, SubgraphProto(node, "body"));
  STROP_RETURN_IF_ERROR(RequireFrom(node, 0));
  STROP_ASSIGN_OR_RETURN(const int64_t count, node.CountOf("num_scan_inputs"));
  if (count > std::ssize(node.inputs)) return Invalid("it has fewer inputs than num_scan_inputs");
  const Values states(node.inputs.begin(), node.inputs.end() - count);
  const Values scanned(node.inputs.end() - count, node.inputs.end());
  STROP_ASSIGN_OR_RETURN(const Dims axes, TakePerScan(node, "scan_input_axes", count));
  STROP_ASSIGN_OR_RETURN(const Dims backwards, TakePerScan(node, "scan_input_directions", count));
  STROP_ASSIGN_OR_RETURN(Value * length, ScanLength(node.builder, scanned, axes));

  const auto write_body = [&](SubgraphWriter& writer,
                              const Values& given) -> absl::StatusOr<Values> {
    Decomposer& builder = writer.builder();
    Values arguments(given.begin() + kLoopControlInputs, given.end());
    for (int64_t i = 0; i < count; ++i) {
      Value* index = given[0];
      if (backwards[i] != 0) index = builder.Add(op::kSub, {builder.Like(index, -1), index});
      arguments.push_back(
          builder.Add(op::kGather, {writer.AddInputFor(scanned[i]), index}, {.axis = axes[i]}));
    }
    STROP_ASSIGN_OR_RETURN(Values outputs, writer.Import(*proto, arguments));
    outputs.insert(outputs.begin(), given[1]);
    return outputs;
  };
  Values inputs = {length, nullptr};
  inputs.insert(inputs.end(), node.inputs.begin(), node.inputs.end());
  STROP_RETURN_IF_ERROR(EmitLoop(node, std::move(inputs), {}, states, write_body));
  return ArrangeScanOutputs(node, states.size(), proto->outputs.size() - states.size());
}

}  // namespace strop::onnx
