// Loop, Scan and SequenceMap.
#include <algorithm>

#include "schema/formats/onnx/adapters.h"
#include "schema/formats/onnx/subgraph_writer.h"
#include "schema/ops/control_flow.h"
#include "schema/ops/math/elementwise.h"
#include "schema/ops/movement/indexing.h"
#include "schema/ops/shape_rules.h"

namespace strop::onnx {
namespace {

using Values = std::vector<Value*>;

// Takes the iteration, the condition and the carried values. Gives the condition, the carried
// values, and then tensors to stack and sequences to join.
using BodyRule = absl::FunctionRef<absl::StatusOr<Bindings>(SubgraphWriter&, Bindings)>;

struct LoopRequest {
  // The trip count and the condition. Either may be null.
  Values control;
  Bindings carried;
  // Further inputs of the Loop, for which the rule adds the body's.
  Values passed;
  Shape counter_shape;
};

struct LoopBody {
  LoopParams params;
  std::vector<NodeResult> results;
  // By carried value: a sequence that the body only appends to. The Loop joins what each iteration
  // adds, so that none copies what was there before.
  std::vector<bool> is_only_extended;
};

// Looks into the branches of an If, which gets all that either might read.
bool IsEverRead(const Value* value) {
  if (value->output_uses > 0) return true;
  for (const Node* reader : value->readers) {
    if (!reader->Is(op::kIf)) return true;
    for (const auto& branch : SubgraphsOf(*reader)) {
      for (size_t i = 0; i < branch->inputs().size(); ++i) {
        if (reader->inputs[1 + i] == value && IsEverRead(branch->inputs()[i].value)) return true;
      }
    }
  }
  return false;
}

bool IsOnlyExtended(const Binding& argument, const Binding& result, const Bindings& all_results) {
  if (!argument.sequence || !result.sequence || result.sequence->segments().empty()) return false;
  const auto& given = argument.sequence->segments().front();
  int64_t uses = 0;
  for (const Binding& each : all_results) {
    if (each.sequence) uses += std::ranges::count(each.sequence->segments(), given);
  }
  const auto& packed = std::get<PackedTensors>(given->tensors);
  return uses == 1 && result.sequence->segments().front() == given && !IsEverRead(packed.data) &&
         !IsEverRead(packed.shapes);
}

// Starts from the shapes of the first iteration, and generalizes them until the body preserves
// them.
class LoopBodyWriter {
 public:
  LoopBodyWriter(const LoopRequest& request, InputShapes shapes) : request_(request) {
    const bool keeps = shapes == InputShapes::kKept;
    for (const Binding& start : request.carried) {
      tensor_shapes_.push_back(keeps && !start.sequence ? start.value->type.shape : std::nullopt);
      common_shapes_.push_back(keeps && start.sequence ? start.sequence->common_shape()
                                                       : CommonShape(std::nullopt));
    }
  }

  // Nothing if the shapes have been generalized, and the body must be written again.
  absl::StatusOr<std::optional<LoopBody>> Write(SubgraphWriter& writer, BodyRule rule) {
    const Bindings arguments = AddInputs(writer);
    STROP_ASSIGN_OR_RETURN(const Bindings given, rule(writer, arguments));
    const size_t carried = request_.carried.size();
    if (given.size() <= carried) return Invalid("the body has too few outputs");
    if (given[0].sequence) return Invalid("the body's condition is a sequence");

    LoopBody body;
    for (size_t i = 0; i < carried; ++i) {
      const Binding& argument = arguments[kLoopControlInputs + i];
      if (argument.sequence.has_value() != given[1 + i].sequence.has_value()) {
        return Invalid("carried value ", i, " is a sequence at only one end of the body");
      }
      body.is_only_extended.push_back(IsOnlyExtended(argument, given[1 + i], given));
    }
    // Joined outputs come last.
    Values outputs;
    std::vector<std::pair<size_t, Sequence>> joined;
    bool changed = false;
    for (size_t i = 0; i + 1 < given.size(); ++i) {
      const Binding& next = given[1 + i];
      NodeResult& result = body.results.emplace_back(NodeResult{outputs.size()});
      if (!next.sequence) {
        outputs.push_back(next.value);
        if (i < carried) changed |= Generalize(tensor_shapes_[i], next.value->type.shape);
      } else if (i >= carried) {
        result.start = Sequence(next.sequence->element());
        joined.emplace_back(i, *next.sequence);
      } else {
        const bool is_extended = body.is_only_extended[i];
        const Sequence kept = is_extended ? next.sequence->Part(0, 1) : *next.sequence;
        const PackedTensors packed = kept.Pack(writer.builder());
        outputs.insert(outputs.end(), {packed.data, packed.shapes});
        changed |= common_shapes_[i].Include(packed.common);
        result.start = is_extended ? *request_.carried[i].sequence : Sequence(kept.element());
        result.common = common_shapes_[i];
        if (is_extended) joined.emplace_back(i, next.sequence->From(1));
      }
      if (i < carried) body.params.carried = std::ssize(outputs);
    }
    if (changed) return std::nullopt;

    for (const auto& [i, added] : joined) {
      const PackedTensors packed = added.Pack(writer.builder());
      body.results[i].output = outputs.size();
      body.results[i].common = packed.common;
      outputs.insert(outputs.end(), {packed.data, packed.shapes});
    }
    body.params.joined = 2 * std::ssize(joined);
    outputs.insert(outputs.begin(), given[0].value);
    STROP_ASSIGN_OR_RETURN(body.params.body, writer.Finish(outputs));
    return body;
  }

 private:
  Bindings AddInputs(SubgraphWriter& writer) const {
    Bindings arguments = {{writer.AddInput("iteration", {DataType::kI64, request_.counter_shape})},
                          {writer.AddInput("condition", {DataType::kBool, Shape()})}};
    for (size_t i = 0; i < request_.carried.size(); ++i) {
      const Binding& start = request_.carried[i];
      if (!start.sequence) {
        arguments.push_back(
            {writer.AddInput(start.value->name, {start.value->type.element, tensor_shapes_[i]})});
        continue;
      }
      Value* data = writer.AddInput("sequence", {start.sequence->element(), Shape{Dim::Unknown()}});
      Value* shapes =
          writer.AddInput("shapes", {DataType::kI64, Shape{Dim::Unknown(), kPackedShapeWidth}});
      arguments.push_back(
          {.sequence = Sequence::Of(PackedTensors{data, shapes, common_shapes_[i]})});
    }
    return arguments;
  }

  const LoopRequest& request_;
  // By carried value. One of the two applies.
  std::vector<std::optional<Shape>> tensor_shapes_;
  std::vector<CommonShape> common_shapes_;
};

absl::Status EmitLoop(NodeImport& node, const LoopRequest& request, BodyRule rule) {
  STROP_ASSIGN_OR_RETURN(const Captures captures, Captures::Of(node, /*repeats=*/true));
  const auto write = [&](InputShapes shapes) -> absl::StatusOr<LoopBody> {
    LoopBodyWriter body_writer(request, shapes);
    while (true) {
      SubgraphWriter writer(node, captures, shapes);
      STROP_ASSIGN_OR_RETURN(std::optional<LoopBody> body, body_writer.Write(writer, rule));
      if (body) return *std::move(body);
    }
  };
  STROP_ASSIGN_OR_RETURN(const LoopBody body, WriteForAnyShapes(write));
  if (node.output_count() > std::ssize(body.results)) {
    return Invalid("the body has no output ", body.results.size());
  }

  Values inputs = request.control;
  for (size_t i = 0; i < request.carried.size(); ++i) {
    const std::optional<Sequence>& sequence = request.carried[i].sequence;
    if (!sequence) {
      inputs.push_back(request.carried[i].value);
      continue;
    }
    const PackedTensors packed =
        (body.is_only_extended[i] ? Sequence(sequence->element()) : *sequence).Pack(node.builder);
    inputs.insert(inputs.end(), {packed.data, packed.shapes});
  }
  inputs.insert(inputs.end(), request.passed.begin(), request.passed.end());
  inputs.insert(inputs.end(), captures.passed.begin(), captures.passed.end());
  const int count = static_cast<int>(body.params.body->outputs().size()) - 1;
  return YieldResults(
      node, body.results,
      node.builder.AddWithOutputs(count, op::kLoop, std::move(inputs), body.params));
}

Bindings InputsFrom(const NodeImport& node, size_t first, size_t end) {
  Bindings inputs;
  for (size_t i = first; i < end; ++i) {
    inputs.push_back({node.input(i)});
    if (node.sequences.contains(i)) inputs.back().sequence = node.sequences.at(i);
  }
  return inputs;
}

absl::Status CheckTensorsFrom(const Bindings& outputs, size_t first) {
  for (size_t i = first; i < outputs.size(); ++i) {
    if (outputs[i].sequence) return Invalid("the body's output ", i, " must be a tensor");
  }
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

absl::Status ImportLoop(NodeImport& node) {
  STROP_ASSIGN_OR_RETURN(const GraphProto* proto, SubgraphProto(node, "body"));
  STROP_RETURN_IF_ERROR(RequireFrom(node, kLoopControlInputs));
  if (proto->inputs.size() < kLoopControlInputs) return Invalid("the body has too few inputs");
  if (node.inputs.size() < kLoopControlInputs) node.inputs.resize(kLoopControlInputs);
  // Exporters declare the iteration and the condition as scalars or as vectors of one.
  const auto is_vector = [&](size_t i) {
    return proto->inputs[i].shape && proto->inputs[i].shape->size() == 1;
  };
  if (node.sequences.contains(0) || node.sequences.contains(1)) {
    return Invalid("the trip count and the condition must be tensors");
  }
  const LoopRequest request{.control = {node.input(0), node.input(1)},
                            .carried = InputsFrom(node, kLoopControlInputs, node.inputs.size()),
                            .counter_shape = is_vector(0) ? Shape{1} : Shape()};
  return EmitLoop(node, request,
                  [&](SubgraphWriter& writer, Bindings arguments) -> absl::StatusOr<Bindings> {
                    Value*& condition = arguments[1].value;
                    if (is_vector(1)) condition = writer.builder().Unsqueeze(condition, {0});
                    STROP_ASSIGN_OR_RETURN(Bindings outputs, writer.Import(*proto, arguments));
                    STROP_RETURN_IF_ERROR(CheckTensorsFrom(outputs, 1 + request.carried.size()));
                    return outputs;
                  });
}

// A Loop whose body picks its slices out of the scanned inputs.
absl::Status ImportScan(NodeImport& node) {
  STROP_ASSIGN_OR_RETURN(const GraphProto* proto, SubgraphProto(node, "body"));
  STROP_RETURN_IF_ERROR(RequireFrom(node, 0));
  STROP_ASSIGN_OR_RETURN(const int64_t count, node.CountOf("num_scan_inputs"));
  if (count > std::ssize(node.inputs)) return Invalid("it has fewer inputs than num_scan_inputs");
  const Bindings states = InputsFrom(node, 0, node.inputs.size() - count);
  const Values scanned(node.inputs.end() - count, node.inputs.end());
  STROP_ASSIGN_OR_RETURN(const Dims axes, TakePerScan(node, "scan_input_axes", count));
  STROP_ASSIGN_OR_RETURN(const Dims backwards, TakePerScan(node, "scan_input_directions", count));
  STROP_ASSIGN_OR_RETURN(Value * length, ScanLength(node.builder, scanned, axes));

  const auto write_body = [&](SubgraphWriter& writer,
                              const Bindings& given) -> absl::StatusOr<Bindings> {
    Decomposer& builder = writer.builder();
    Bindings arguments(given.begin() + kLoopControlInputs, given.end());
    for (int64_t i = 0; i < count; ++i) {
      Value* index = given[0].value;
      if (backwards[i] != 0) index = builder.Add(op::kSub, {builder.Like(index, -1), index});
      arguments.push_back(
          {builder.Add(op::kGather, {writer.AddInputFor(scanned[i]), index}, {.axis = axes[i]})});
    }
    STROP_ASSIGN_OR_RETURN(Bindings outputs, writer.Import(*proto, arguments));
    STROP_RETURN_IF_ERROR(CheckTensorsFrom(outputs, 0));
    outputs.insert(outputs.begin(), given[1]);
    return outputs;
  };
  STROP_RETURN_IF_ERROR(EmitLoop(node, {{length, nullptr}, states, scanned}, write_body));
  return ArrangeScanOutputs(node, states.size(), proto->outputs.size() - states.size());
}

// A Loop whose body picks its tensors out of the sequences, and appends to the results.
absl::Status ImportSequenceMap(NodeImport& node) {
  STROP_ASSIGN_OR_RETURN(const GraphProto* proto, SubgraphProto(node, "body"));
  STROP_RETURN_IF_ERROR(RequireFrom(node, 0));
  if (!node.sequences.contains(0)) return Invalid("input 0 is not a sequence");
  Bindings inputs = InputsFrom(node, 0, node.inputs.size());
  LoopRequest request{.counter_shape = {1}};
  Values lengths;
  for (Binding& input : inputs) {
    if (input.sequence) {
      lengths.push_back(input.sequence->Length(node.builder));
      input.sequence = input.sequence->ForRandomAccess(node.builder);
    }
    AppendPassedValues(input, request.passed);
  }
  // As in Scan, lengths that differ fail at the end of the shortest.
  request.control = {node.builder.Add(op::kMax, lengths), nullptr};

  const auto write_body = [&](SubgraphWriter& writer,
                              const Bindings& given) -> absl::StatusOr<Bindings> {
    Bindings arguments;
    for (const Binding& input : inputs) {
      const Binding inner = writer.AddInputsFor(input);
      arguments.push_back(
          {inner.sequence ? inner.sequence->At(writer.builder(), given[0].value) : inner.value});
    }
    STROP_ASSIGN_OR_RETURN(Bindings outputs, writer.Import(*proto, arguments));
    STROP_RETURN_IF_ERROR(CheckTensorsFrom(outputs, 0));
    for (Binding& output : outputs) output = {.sequence = Sequence::Of(output.value)};
    outputs.insert(outputs.begin(), given[1]);
    return outputs;
  };
  return EmitLoop(node, request, write_body);
}

}  // namespace strop::onnx
