
#include "schema/ops/control_flow.h"

#include <algorithm>

#include "schema/graph/inference.h"
#include "schema/ops/families.h"
#include "schema/ops/movement/rules.h"
#include "schema/ops/registry.h"

namespace strop {
namespace {

// Checks the subgraph's inputs from `first_port` on against the node's from `first_input` on.
absl::Status CheckArguments(const Node& node, size_t first_input, const Graph& graph,
                            size_t first_port) {
  const size_t given = node.inputs.size() - std::min(first_input, node.inputs.size());
  if (graph.inputs().size() != first_port + given) {
    return Invalid("a subgraph has ", graph.inputs().size(), " inputs, and gets ",
                   first_port + given);
  }
  for (size_t i = 0; i < given; ++i) {
    const Value* value = node.inputs[first_input + i];
    const Port& port = graph.inputs()[first_port + i];
    if (value == nullptr || value->type.element != port.type.element) {
      return Invalid("the subgraph's input ", Quoted(port.name), " needs ",
                     NameOf(port.type.element));
    }
  }
  return absl::OkStatus();
}

// The most specific shape that fits both. A subgraph's symbols mean nothing outside it, so only
// constant dimensions remain.
std::optional<Shape> Common(const std::optional<Shape>& a, const std::optional<Shape>& b) {
  if (!a || !b || a->size() != b->size()) return std::nullopt;
  Shape shape = *a;
  for (size_t i = 0; i < shape.size(); ++i) {
    if (!shape[i].is_constant() || shape[i] != (*b)[i]) shape[i] = Dim::Unknown();
  }
  return shape;
}

absl::StatusOr<DataType> IfOutputType(const Node& node, int output) {
  std::optional<DataType> type;
  const auto& params = node.params.Get<IfParams>();
  for (const auto& [name, graph] : {std::pair{"then_branch", params.then_branch.get()},
                                    {"else_branch", params.else_branch.get()}}) {
    const Graph& branch = *graph;
    if (output == 0) STROP_RETURN_IF_ERROR(CheckArguments(node, 1, branch, 0));
    if (output >= std::ssize(branch.outputs())) return Invalid(name, " has no output ", output);
    const DataType element = branch.outputs()[output].type.element;
    if (type && *type != element)
      return Invalid("the branches differ in the type of output ", output);
    type = element;
  }
  return *type;
}

absl::Status InferIf(Inference& node) {
  STROP_RETURN_IF_ERROR(CheckSingle(node, 0, "the condition"));
  for (int i = 0; i < node.output_count(); ++i) {
    const auto shape = Common(node.params<IfParams>().then_branch->outputs()[i].type.shape,
                              node.params<IfParams>().else_branch->outputs()[i].type.shape);
    if (shape) node.SetShape(*shape, i);
  }
  return absl::OkStatus();
}

absl::Status CheckLoopBody(const Node& node, const Graph& body) {
  STROP_RETURN_IF_ERROR(CheckArguments(node, kLoopControlInputs, body, kLoopControlInputs));
  const int64_t carried = node.params.Get<LoopParams>().carried;
  if (carried < 0 || carried > std::ssize(body.inputs()) - kLoopControlInputs ||
      carried >= std::ssize(body.outputs())) {
    return Invalid("the body cannot carry ", carried, " values");
  }
  const int64_t joined = node.params.Get<LoopParams>().joined;
  if (joined < 0 || joined >= std::ssize(body.outputs()) - carried) {
    return Invalid("the body cannot join ", joined, " outputs");
  }
  if (body.inputs()[0].type.element != DataType::kI64 ||
      body.inputs()[1].type.element != DataType::kBool) {
    return Invalid("the body's first inputs must be an int64 and a bool");
  }
  // The condition is carried too.
  for (int64_t i = 0; i <= carried; ++i) {
    if (body.outputs()[i].type.element != body.inputs()[1 + i].type.element) {
      return Invalid("the body changes the type of ", Quoted(body.inputs()[1 + i].name));
    }
  }
  return absl::OkStatus();
}

absl::StatusOr<DataType> LoopOutputType(const Node& node, int output) {
  const Graph& body = *node.params.Get<LoopParams>().body;
  if (output == 0) STROP_RETURN_IF_ERROR(CheckLoopBody(node, body));
  if (1 + output >= std::ssize(body.outputs())) return Invalid("the body has no output ", output);
  return body.outputs()[1 + output].type.element;
}

absl::Status InferLoop(Inference& node) {
  STROP_RETURN_IF_ERROR(CheckSingle(node, 0, "the trip count"));
  STROP_RETURN_IF_ERROR(CheckSingle(node, 1, "the condition"));
  const Graph& body = *node.params<LoopParams>().body;
  for (int i = 0; i < node.output_count(); ++i) {
    std::optional<Shape> shape = body.outputs()[1 + i].type.shape;
    if (i < node.params<LoopParams>().carried) {
      shape = Common(shape, node.shape(kLoopControlInputs + i));
    } else if (shape && node.params<LoopParams>().Joins(i)) {
      if (shape->empty()) return Invalid("a joined output needs an axis");
      shape = Common(shape, shape);
      shape->front() = Dim::Unknown();
    } else if (shape) {
      shape->insert(shape->begin(), Dim::Unknown());
    }
    if (shape) node.SetShape(*shape, i);
  }
  return absl::OkStatus();
}

}  // namespace

bool HasSubgraphs(const Node& node) { return node.Is(op::kIf) || node.Is(op::kLoop); }

Subgraphs SubgraphsOf(const Params& params) {
  if (const auto* branches = params.Find<IfParams>())
    return {branches->then_branch, branches->else_branch};
  if (const auto* loop = params.Find<LoopParams>()) return {loop->body};
  return {};
}

Params WithSubgraphs(Params params, Subgraphs subgraphs) {
  if (subgraphs.empty()) return params;
  if (params.Find<IfParams>() != nullptr)
    return Params(IfParams{std::move(subgraphs[0]), std::move(subgraphs[1])});
  params.Edit<LoopParams>().body = std::move(subgraphs[0]);
  return params;
}

const Graph* TakenBranch(const Node& node) {
  const IfParams* branches = node.As(op::kIf);
  if (branches == nullptr) return nullptr;
  const Constant& condition = node.input(0)->constant;
  if (!condition || condition.count() != 1) return nullptr;
  const bool holds = condition.Load().Read<int64_t>()[0] != 0;
  return (holds ? branches->then_branch : branches->else_branch).get();
}

void DefineControlFlowOps(OpList& ops) {
  ops.push_back(
      {.id = op::kIf, .signature = "b ? -> _*", .infer = InferIf, .output_type = IfOutputType});
  ops.push_back({.id = op::kLoop,
                 .signature = "l? b? ? -> _*",
                 .infer = InferLoop,
                 .output_type = LoopOutputType});
}

}  // namespace strop
