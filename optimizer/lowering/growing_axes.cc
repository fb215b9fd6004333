#include "optimizer/lowering/growing_axes.h"

#include <algorithm>

#include "schema/graph/copier.h"
#include "schema/ops/builder.h"
#include "schema/ops/control_flow.h"
#include "schema/ops/movement/indexing.h"
#include "schema/ops/movement/reshaping.h"
#include "schema/ops/movement/slicing.h"
#include "schema/ops/shape_rules.h"
#include "schema/ops/transpose.h"
#include "schema/support/family.h"

namespace strop {
namespace {

constexpr int64_t kNoAxis = -1;

// A kernel list with neither Concat nor TensorScatter leaves the rest of this file out.
constexpr bool kCanAppend = IsLinked("operators/slicing") || IsLinked("operators/indexing");

// The axis along which the node makes its input 0 longer.
int64_t ExtendedAxis(const Node& node) {
  if (node.input(0) == nullptr || node.input(0)->rank() < 0) return kNoAxis;
  const int64_t rank = node.input(0)->rank();
  if (const ConcatParams* concat = node.As(op::kConcat)) return WrapAxis(concat->axis, rank);
  const TensorScatterParams* scatter = node.As(op::kTensorScatter);
  return scatter != nullptr && node.input(kTensorScatterLengthInput) != nullptr
             ? WrapAxis(scatter->axis, rank)
             : kNoAxis;
}

// What an axis of `from` becomes in `to`, which is a reshape of it: the axis that is provably as
// long, or else the last dynamic one. A wrong guess costs time only.
int64_t ReshapedAxis(const Value& from, int64_t axis, const Value& to) {
  int64_t found = kNoAxis;
  for (int64_t each = 0; axis >= 0 && axis < from.rank() && each < to.rank(); ++each) {
    const Dim& size = (*to.type.shape)[each];
    if (size == (*from.type.shape)[axis]) return each;
    if (!size.is_constant()) found = each;
  }
  return found;
}

// A value from which another is made by views and updates alone, and its axis that those extend.
struct Origin {
  const Value* value;
  int64_t axis = kNoAxis;
};

Origin OriginOf(Origin made);

// Of an If's output, through the branch that extends a captured value, or else one that passes it
// on.
Origin OriginThroughIf(const Node& node, const Origin& made) {
  const size_t output = std::ranges::find(node.outputs, made.value) - node.outputs.begin();
  Origin best{nullptr};
  for (const auto& branch : SubgraphsOf(node)) {
    const Origin inner = OriginOf({branch->outputs()[output].value, made.axis});
    const auto port = std::ranges::find(branch->inputs(), inner.value, &Port::value);
    if (port != branch->inputs().end() && best.axis == kNoAxis) {
      best = {node.inputs[1 + (port - branch->inputs().begin())], inner.axis};
    }
  }
  return best;
}

Origin OriginOf(Origin made) {
  while (made.value != nullptr && made.value->producer != nullptr) {
    const Node& node = *made.value->producer;
    const Value* source = node.input(0);
    if (node.Is(op::kIf)) {
      made = OriginThroughIf(node, made);
    } else if (node.Is(op::kConcat) || node.Is(op::kTensorScatter)) {
      made = {source, made.axis != kNoAxis ? made.axis : ExtendedAxis(node)};
    } else if (const TransposeParams* transpose = node.As(op::kTranspose)) {
      const Dims perm = transpose->Permutation(std::max<int64_t>(source->rank(), 0));
      made = {source, made.axis >= 0 && made.axis < std::ssize(perm) ? perm[made.axis] : kNoAxis};
    } else if (node.op->reshapes) {
      made = {source, ReshapedAxis(*made.value, made.axis, *source)};
    } else {
      break;
    }
  }
  return made;
}

// Those of a Loop's body. The axes of all other subgraphs stay as they are.
std::vector<Feedback> FeedbacksOfBody(const Node& node) {
  std::vector<Feedback> feedbacks;
  const LoopParams* loop = node.As(op::kLoop);
  for (size_t i = 0; loop != nullptr && std::cmp_less(i, loop->carried); ++i) {
    const int64_t axis = FirstAxisFor(*loop->body, 1 + i, kLoopControlInputs + i);
    if (axis != 0) feedbacks.push_back({1 + i, kLoopControlInputs + i, axis});
  }
  return feedbacks;
}

bool HasGrowingLoop(const Graph& graph) {
  return std::ranges::any_of(graph.nodes(), [](const Node& node) {
    return !FeedbacksOfBody(node).empty() ||
           std::ranges::any_of(SubgraphsOf(node),
                               [](auto& inner) { return HasGrowingLoop(*inner); });
  });
}

// Errors and comparisons must not take a transposed tensor for the model's own.
std::string MovedName(const std::string& name) { return name + " with the growing axis first"; }

// By input or output: the order in which its axes are stored, or nothing if that is their own.
using Orders = std::vector<Dims>;

class AxisMover {
 public:
  explicit AxisMover(const Graph& source)
      : source_(source),
        target_(std::make_shared<Graph>()),
        copier_(source, *target_),
        builder_(*target_),
        stored_(source.value_count()) {}

  absl::StatusOr<std::shared_ptr<const Graph>> Move(absl::Span<const Feedback> feedbacks) {
    Orders inputs(source_.inputs().size());
    Orders outputs(source_.outputs().size());
    for (const auto& [output, input, axis] : feedbacks) {
      outputs[output] = inputs[input] = AxisFirst(axis, source_.inputs()[input].value->rank());
    }
    STROP_RETURN_IF_ERROR(CopyNodes(inputs));
    return Finish(outputs);
  }

 private:
  // A value with its axes in another order.
  struct Stored {
    Value* value = nullptr;
    Dims order;
  };

  absl::Status CopyNodes(const Orders& orders) {
    for (size_t i = 0; i < orders.size(); ++i) {
      const Port& port = source_.inputs()[i];
      TensorType type = port.type;
      if (!orders[i].empty()) {
        type = {type.element};
        if (port.value->rank() == std::ssize(orders[i])) {
          type.shape = Permuted(*port.type.shape, orders[i]);
        }
      }
      STROP_ASSIGN_OR_RETURN(Value * input, target_->AddInput(port.name, std::move(type)));
      Define(port.value, input, orders[i]);
    }
    for (const Node& node : source_.nodes()) {
      STROP_RETURN_IF_ERROR(HasSubgraphs(node) ? CopyControl(node) : CopyNode(node));
    }
    return absl::OkStatus();
  }

  absl::StatusOr<std::shared_ptr<const Graph>> Finish(const Orders& orders) {
    for (size_t i = 0; i < orders.size(); ++i) {
      const Port& port = source_.outputs()[i];
      target_->AddOutput(port.name, InOrder(port.value, orders[i]));
    }
    STROP_RETURN_IF_ERROR(builder_.status());
    target_->RemoveDeadNodes();
    return target_;
  }

  void Define(const Value* value, Value* copy, const Dims& order) {
    if (order.empty()) return copier_.Map(value, copy);
    stored_[value->id] = {copy, order};
  }

  const Dims& OrderOf(const Value* value) const { return stored_[value->id].order; }

  Value* InOrder(const Value* value, const Dims& order) {
    Value* plain = copier_.CopyOf(value);
    if (value == nullptr || (plain != nullptr && order.empty())) return plain;
    const Stored& stored = stored_[value->id];
    if (stored.value != nullptr && stored.order == order) return stored.value;
    std::vector<std::string> sources;
    if (value->producer != nullptr) sources = value->producer->sources;
    if (plain == nullptr) {
      builder_.SetOrigin(value->name, sources);
      plain = builder_.Transpose(stored.value, Inverse(stored.order));
      copier_.Map(value, plain);
    }
    if (order.empty()) return plain;
    builder_.SetOrigin(MovedName(value->name), std::move(sources));
    return builder_.Transpose(plain, order);
  }

  // Inputs and outputs past the end of their orders keep their own.
  absl::Status Add(const Node& node, std::string name, Params params, const Orders& input_orders,
                   const Orders& output_orders) {
    NodeSpec spec{node.op,           {},
                  std::move(params), static_cast<int>(node.outputs.size()),
                  std::move(name),   node.sources};
    for (size_t i = 0; i < node.inputs.size(); ++i) {
      spec.inputs.push_back(
          InOrder(node.inputs[i], i < input_orders.size() ? input_orders[i] : Dims()));
    }
    STROP_RETURN_IF_ERROR(builder_.status());
    STROP_ASSIGN_OR_RETURN(Node * copy, target_->AddNode(std::move(spec)));
    copy->strictness = node.strictness;
    for (size_t i = 0; i < node.outputs.size(); ++i) {
      const Value* output = node.outputs[i];
      const Dims order = i < output_orders.size() ? output_orders[i] : Dims();
      copy->outputs[i]->name = order.empty() ? output->name : MovedName(output->name);
      Define(output, copy->outputs[i], order);
    }
    return absl::OkStatus();
  }

  absl::Status CopyNode(const Node& node) {
    const Value* data = node.input(0);
    const Dims order = data != nullptr ? OrderOf(data) : Dims();
    const int64_t rank = std::ssize(order);
    if (rank == 0 || data->rank() != rank) return Add(node, node.name, node.params, {}, {});
    Stored& result = stored_[node.output()->id];
    if (node.Is(op::kIdentity)) {
      result = stored_[data->id];
      return absl::OkStatus();
    }
    if (const TransposeParams* transpose = node.As(op::kTranspose)) {
      const Dims perm = transpose->Permutation(rank);
      if (std::ssize(perm) == rank && IsPermutation(perm)) {
        result = {stored_[data->id].value, Permuted(Inverse(perm), order)};
        return absl::OkStatus();
      }
    }
    if ((node.Is(op::kConcat) || node.Is(op::kTensorScatter)) && node.output()->rank() == rank) {
      Params params = node.params;
      const auto move = [&](int64_t& axis) { axis = Inverse(order)[WrapAxis(axis, rank)]; };
      if (node.Is(op::kConcat)) {
        move(params.Edit<ConcatParams>().axis);
      } else {
        move(params.Edit<TensorScatterParams>().axis);
        move(params.Edit<TensorScatterParams>().batch_axis);
      }
      return Add(node, MovedName(node.name), std::move(params),
                 Orders(node.Is(op::kConcat) ? node.inputs.size() : 2, order), {order});
    }
    STROP_RETURN_IF_ERROR(Add(node, node.name, node.params, {}, {}));
    const int64_t axis =
        node.op->reshapes ? ReshapedAxis(*data, order[0], *node.output()) : kNoAxis;
    if (axis != kNoAxis) {
      const Dims reshaped = AxisFirst(axis, node.output()->rank());
      result = {InOrder(node.output(), reshaped), reshaped};
    }
    return absl::OkStatus();
  }

  absl::Status CopyControl(const Node& node) {
    Subgraphs subgraphs = SubgraphsOf(node);
    Orders inputs(node.inputs.size());
    Orders outputs(subgraphs.front()->outputs().size());
    if (node.Is(op::kLoop)) {
      const std::vector<Feedback> feedbacks = FeedbacksOfBody(node);
      for (const auto& [output, input, axis] : feedbacks) {
        // The body's first output, its condition, is none of the node's.
        outputs[output - 1] = inputs[input] =
            AxisFirst(axis, subgraphs.front()->inputs()[input].value->rank());
      }
      STROP_ASSIGN_OR_RETURN(subgraphs.front(), WithGrowingAxesFirst(subgraphs.front(), feedbacks));
    } else {
      for (size_t i = 1; i < inputs.size(); ++i) inputs[i] = OrderOf(node.inputs[i]);
      const Orders captures(inputs.begin() + 1, inputs.end());
      outputs.resize(node.outputs.size());
      AxisMover branches[] = {AxisMover(*subgraphs[0]), AxisMover(*subgraphs[1])};
      for (AxisMover& branch : branches) {
        STROP_RETURN_IF_ERROR(branch.CopyNodes(captures));
        for (size_t i = 0; i < outputs.size(); ++i) {
          // Branches may differ in the rank of an output, and then no order suits both.
          if (!outputs[i].empty() || node.outputs[i]->rank() < 0) continue;
          outputs[i] = branch.OrderOf(branch.source_.outputs()[i].value);
        }
      }
      for (size_t i = 0; i < subgraphs.size(); ++i) {
        STROP_ASSIGN_OR_RETURN(subgraphs[i], branches[i].Finish(outputs));
      }
    }
    return Add(node, node.name, WithSubgraphs(node.params, std::move(subgraphs)), inputs, outputs);
  }

  const Graph& source_;
  std::shared_ptr<Graph> target_;
  // Has the values in their own order.
  GraphCopier copier_;
  Builder builder_;
  // By value id.
  std::vector<Stored> stored_;
};

}  // namespace

Dims AxisFirst(int64_t axis, int64_t rank) {
  Dims order = AllAxes(rank);
  if (axis > 0) std::rotate(order.begin(), order.begin() + axis, order.begin() + axis + 1);
  return order;
}

int64_t FirstAxisFor(const Graph& graph, size_t output, size_t input) {
  if (!kCanAppend) return 0;
  const Value& state = *graph.inputs()[input].value;
  const auto [origin, axis] = OriginOf({graph.outputs()[output].value});
  if (origin != &state || axis <= 0 || axis >= state.rank()) return 0;
  const Shape& shape = *state.type.shape;
  const bool is_outermost = std::count(shape.begin(), shape.begin() + axis, Dim(1)) == axis;
  return is_outermost || shape[axis].is_constant() ? 0 : axis;
}

bool IsAppendedTo(const Graph& graph, const Value& value, int64_t axis) {
  if (!kCanAppend) return false;
  const Dim& length = (*value.type.shape)[axis];
  // A sliding window may drop old rows before it appends.
  for (const Node* reader : value.readers) {
    if (!reader->Is(op::kSlice) || reader->input(0) != &value) continue;
    const Value& cut = *reader->output();
    if (axis < cut.rank() && !(*cut.type.shape)[axis].is_constant() &&
        IsAppendedTo(graph, cut, axis)) {
      return true;
    }
  }
  for (const Node& node : graph.nodes()) {
    const int64_t extended = ExtendedAxis(node);
    for (size_t i = 0; i < node.inputs.size() && (extended >= 0 || HasSubgraphs(node)); ++i) {
      const Value* input = node.inputs[i];
      for (int64_t each = 0; input != nullptr && each < input->rank(); ++each) {
        if ((*input->type.shape)[each] != length) continue;
        if (each == extended && (i == 0 || node.Is(op::kConcat))) return true;
        for (const auto& inner : SubgraphsOf(node)) {
          // The node's last inputs are its subgraphs'.
          const size_t from_end = node.inputs.size() - i;
          if (from_end > inner->inputs().size()) continue;
          const Value& argument = *inner->inputs()[inner->inputs().size() - from_end].value;
          if (each < argument.rank() && IsAppendedTo(*inner, argument, each)) return true;
        }
      }
    }
  }
  return false;
}

absl::StatusOr<std::shared_ptr<const Graph>> WithGrowingAxesFirst(
    const std::shared_ptr<const Graph>& graph, absl::Span<const Feedback> feedbacks) {
  if (!kCanAppend || (feedbacks.empty() && !HasGrowingLoop(*graph))) return graph;
  return AxisMover(*graph).Move(feedbacks);
}

}  // namespace strop
