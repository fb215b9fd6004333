// Symbolic simplification of shape arithmetic on dynamic dimensions. What remains is
// constant-folded when a plan is made.
#include <algorithm>

#include "optimizer/passes/match.h"
#include "optimizer/passes/passes.h"
#include "schema/graph/inference.h"
#include "schema/ops/ops.h"
#include "schema/support/hash_table.h"

namespace strop {
namespace {

// The result of comparing a with b, given a - b, if it is the same for all values of the dynamic
// dimensions.
std::optional<bool> Decide(const Node& comparison, const Dim& difference) {
  const auto positive = [](const Dim& d) -> std::optional<bool> {
    if ((d - 1).IsNonNegative()) return true;
    return (Dim(0) - d).IsNonNegative() ? std::optional(false) : std::nullopt;
  };
  const Dim opposite = Dim(0) - difference;
  if (comparison.Is(op::kGreater)) return positive(difference);
  if (comparison.Is(op::kGreaterOrEqual)) return positive(difference + 1);
  if (comparison.Is(op::kLess)) return positive(opposite);
  if (comparison.Is(op::kLessOrEqual)) return positive(opposite + 1);
  if (!comparison.Is(op::kEqual)) return std::nullopt;
  if (difference == 0) return true;
  return positive(difference) == true || positive(opposite) == true ? std::optional(false)
                                                                    : std::nullopt;
}

// (n == -1) = false, (n + 1 > 0) = true, and the like
void DecideComparison(Node& node, Patch& patch) {
  if (node.inputs.size() != 2 || node.output()->type.element != DataType::kBool) return;
  if (!node.op->elementwise || (!node.input(0)->elements && !node.input(1)->elements)) return;
  const std::optional<Shape> a = KnownElements(*node.input(0));
  const std::optional<Shape> b = KnownElements(*node.input(1));
  const std::optional<Dims> dims = node.output()->dims();
  if (!a || !b || !dims) return;
  const auto lines_up = [&](const Shape& side) {
    return side.size() == 1 || std::ssize(side) == ElementCount(*dims);
  };
  if (!lines_up(*a) || !lines_up(*b)) return;
  Tensor result = Tensor::Allocate(DataType::kBool, *dims);
  for (int64_t i = 0; i < result.count(); ++i) {
    const auto holds = Decide(node, (*a)[i % std::ssize(*a)] - (*b)[i % std::ssize(*b)]);
    if (!holds) return;
    result.mutable_data<bool>()[i] = *holds;
  }
  patch.Replace(patch.AddConstant(result));
}

// The symbolic value of a float scalar that is a dimension cast to float, or the product of
// several.
std::optional<Dim> SizeAsFloat(const Value* value) {
  if (!value->dims() || ElementCount(*value->dims()) != 1) return std::nullopt;
  if (const Node* product = ProducedBy(value, op::kReduceProd)) value = product->input(0);
  const Node* cast = ProducedBy(value, op::kCast);
  if (cast == nullptr || !cast->input(0)->elements) return std::nullopt;
  return Product(*cast->input(0)->elements);
}

// float(p * n) / float(q * n) = p / q. Shape inference already cancels integer quotients.
void CancelRatio(Node& node, Patch& patch) {
  const DataType type = node.output()->type.element;
  if (!node.Is(op::kDiv) || (type != DataType::kF32 && type != DataType::kF64)) return;
  const std::optional<Dim> a = SizeAsFloat(node.input(0));
  const std::optional<Dim> b = SizeAsFloat(node.input(1));
  if (!a || !b) return;
  // Evaluate both at an arbitrary point to get the only possible ratio, then check it symbolically.
  const auto sample = [](absl::string_view /*symbol*/) { return Dim(61); };
  const Dim p = a->Substitute(sample);
  const Dim q = b->Substitute(sample);
  if (!p.is_constant() || !q.is_constant() || q == 0 || *a * q != *b * p) {
    return patch.Decline("the free sizes do not cancel");
  }
  const double ratio = static_cast<double>(p.value()) / static_cast<double>(q.value());
  patch.Replace(patch.AddConstant(Tensor::Scalar(type, ratio).Reshaped(*node.output()->dims())));
}

// Reads each dynamic dimension from the first value that has it. Exporters take the Shape of the
// nearest value instead, and that extra reader would keep a pattern from being fused.
class SizeSources {
 public:
  void Note(Value* value) {
    if (!value->type.shape || value->dims()) return;
    for (const Dim& size : *value->type.shape) {
      if (!size.is_constant()) NoteIn(with_size_, size.ToString(), value);
    }
    if (const Dim count = Product(*value->type.shape); !count.is_unknown()) {
      NoteIn(with_count_, count.ToString(), value);
    }
  }

  void Rewrite(Node& node, Patch& patch) {
    Value* output = node.output();
    if (node.outputs.size() != 1 || !output->elements || ToDims(*output->elements) ||
        std::ranges::any_of(*output->elements, &Dim::is_unknown)) {
      return;
    }
    const std::string key = absl::StrCat(ToString(output->type), "=", ToString(*output->elements));
    if (Value* same = Find(with_elements_, key)) return patch.Replace(same);
    NoteIn(with_elements_, key, output);
    if (node.Is(op::kShape)) ReadEarlierShapes(node, patch);
    if (node.Is(op::kSize) || node.Is(op::kReduceProd) || node.Is(op::kMul))
      CountElements(node, patch);
  }

 private:
  using Table = HashMap<std::string, Value*>;

  // Skips a value that has lost its readers, since it has been removed from the graph.
  static Value* Find(const Table& table, const std::string& key) {
    const auto found = table.find(key);
    return found != table.end() && found->second->is_used() ? found->second : nullptr;
  }
  static void NoteIn(Table& table, const std::string& key, Value* value) {
    if (Find(table, key) == nullptr) table[key] = value;
  }

  // Shape(y) = Concat(constants, and sizes of earlier values)
  void ReadEarlierShapes(Node& node, Patch& patch) const {
    std::vector<Value*> parts;
    for (const Dim& size : *node.output()->elements) {
      if (size.is_constant()) {
        parts.push_back(patch.Ints({size.value()}));
        continue;
      }
      Value* source = Find(with_size_, size.ToString());
      if (source == nullptr || source == node.input(0)) return;
      const Shape& shape = *source->type.shape;
      const int64_t axis = std::ranges::find(shape, size) - shape.begin();
      parts.push_back(patch.Add(op::kShape, {source}, {.start = axis, .end = axis + 1}));
    }
    patch.Replace(parts.size() == 1 ? parts.front() : patch.Add(op::kConcat, parts, {.axis = 0}));
  }

  // The product of x's sizes = Size(x)
  void CountElements(Node& node, Patch& patch) const {
    const Value& output = *node.output();
    if (output.elements->size() != 1) return;
    Value* source = Find(with_count_, output.elements->front().ToString());
    if (source == nullptr || (node.Is(op::kSize) && source == node.input(0))) return;
    Value* count = patch.Add(op::kSize, {source});
    if (output.type.element != DataType::kI64) {
      count = patch.Add(op::kCast, {count}, {.to = output.type.element});
    }
    if (output.rank() > 0) count = patch.Add(op::kReshape, {count, patch.Ints(*output.dims())});
    patch.Replace(count);
  }

  Table with_size_;
  Table with_count_;
  Table with_elements_;
};

int ShareSizes(Graph& graph) {
  // Filling the tables is slow, and most graphs have no shape arithmetic.
  const auto gives_sizes = [](const Node& node) { return node.output()->elements.has_value(); };
  if (std::ranges::none_of(graph.nodes(), gives_sizes)) return 0;
  SizeSources sources;
  for (const Port& port : graph.inputs()) sources.Note(port.value);
  int rewrites = 0;
  for (auto next = graph.nodes().begin(); next != graph.nodes().end();) {
    Node& node = *next++;
    Patch patch(graph, node);
    sources.Rewrite(node, patch);
    if (patch.Commit()) {
      ++rewrites;
    } else {
      for (Value* output : node.outputs) sources.Note(output);
    }
  }
  return rewrites;
}

}  // namespace

Pass SimplifyShapesPass() {
  return {"simplify-shapes",
          "computations on sizes decided or shared",
          {DecideComparison, CancelRatio},
          ShareSizes};
}

}  // namespace strop
