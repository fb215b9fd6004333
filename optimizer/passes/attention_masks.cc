#include "optimizer/passes/attention_masks.h"

#include <algorithm>
#include <utility>

#include "optimizer/passes/match.h"
#include "schema/graph/op_def.h"
#include "schema/ops/math/elementwise.h"
#include "schema/ops/movement/generating.h"
#include "schema/ops/movement/rearranging.h"

namespace strop {
namespace {

// How many nodes may compute a causal mask: enough for PyTorch's Where(Equal(Trilu(Expand(1)), 0),
// -inf, 0) and a cast or two.
constexpr int kMostTriangleSteps = 6;

// A square matrix with one number up to its diagonal, and another above.
struct Triangle {
  double lower;
  double upper;
};

std::optional<Triangle> ConstantTriangle(const Constant& constant) {
  const int64_t size = constant.dims().back();
  if (size < 2) return std::nullopt;
  const Tensor tensor = constant.Load();
  const auto elements = tensor.Read<double>();
  const Triangle triangle{elements[0], elements[1]};
  for (int64_t i = 0; i < size * size; ++i) {
    if (elements[i] != (i % size <= i / size ? triangle.lower : triangle.upper))
      return std::nullopt;
  }
  return triangle;
}

std::optional<double> UniformFilling(const Value* value) {
  if (const Node* expand = ProducedBy(value, op::kExpand)) return ScalarOf(expand->input(0));
  const Node* fill = ProducedBy(value, op::kConstantOfShape);
  if (fill == nullptr) return std::nullopt;
  return fill->params.Get<ConstantOfShapeParams>().value.Read<double>()[0];
}

std::optional<Triangle> TriluTriangle(const Node& trilu) {
  const std::optional<double> filling = UniformFilling(trilu.input(0));
  const std::optional<double> diagonal = trilu.input(1) ? ScalarOf(trilu.input(1)) : 0;
  const bool upper = trilu.params.Get<TriluParams>().upper;
  if (!filling || diagonal != (upper ? 1 : 0)) return std::nullopt;
  return upper ? Triangle{0, *filling} : Triangle{*filling, 0};
}

// Evaluates `value` symbolically as a Triangle. The caller has checked that it is one square
// matrix.
std::optional<Triangle> TriangleOf(const Value* value, int steps_left) {
  if (value->constant) return ConstantTriangle(value->constant);
  const Node* node = value->producer;
  if (node == nullptr || steps_left == 0) return std::nullopt;
  if (node->Is(op::kTrilu)) return TriluTriangle(*node);
  if (!node->op->elementwise || !ProvablySameShape(node->input(0), value)) return std::nullopt;
  const std::optional<Triangle> before = TriangleOf(node->input(0), steps_left - 1);
  if (!before) return std::nullopt;
  const auto choose = [&](double where_true, double where_false) {
    return Triangle{before->lower != 0 ? where_true : where_false,
                    before->upper != 0 ? where_true : where_false};
  };
  const std::optional<double> second = ScalarOf(node->input(1));
  const std::optional<double> third = ScalarOf(node->input(2));
  if (node->Is(op::kNot) || (node->Is(op::kEqual) && second == 0)) return choose(0, 1);
  if (node->Is(op::kCast) && value->type.element == DataType::kBool) return choose(1, 0);
  if (node->Is(op::kWhere) && second && third) return choose(*second, *third);
  return std::nullopt;
}

}  // namespace

std::optional<float> CausalScore(const ScoreMask& mask, const Shape& scores) {
  const Value* pattern = mask.condition != nullptr ? mask.condition : mask.operand;
  const Dim& size = scores.back();
  if (pattern->rank() < 2 || scores[scores.size() - 2] != size ||
      std::max(pattern->rank(), mask.operand->rank()) > std::ssize(scores)) {
    return std::nullopt;
  }
  Shape square(pattern->rank() - 2, 1);
  square.insert(square.end(), {size, size});
  if (pattern->type.shape != square) return std::nullopt;
  const std::optional<Triangle> triangle = TriangleOf(pattern, kMostTriangleSteps);
  if (!triangle) return std::nullopt;
  if (mask.condition == nullptr) {
    return triangle->lower == 0 ? std::optional<float>(triangle->upper) : std::nullopt;
  }
  const bool keeps_lower = (triangle->lower != 0) == mask.keeps_where_true &&
                           (triangle->upper != 0) != mask.keeps_where_true;
  return keeps_lower ? std::optional<float>(ScalarOf(mask.operand)) : std::nullopt;
}

// Where(c, s, fill) = Where(c, s, 0) + Where(c, 0, fill), whatever s is. Two masks are not summed
// beforehand, since a huge one would round the other differently.
std::optional<JoinedMasks> JoinMasks(const std::vector<ScoreMask>& masks, Patch& patch) {
  JoinedMasks joined;
  // Whether joined.mask is 0 wherever the score is kept, so that adding to it is exact.
  bool only_fills = false;
  for (const ScoreMask& step : masks) {
    if (step.condition == nullptr) {
      if (joined.second_mask != nullptr) return std::nullopt;
      if (std::exchange(only_fills, false)) {
        joined.mask = patch.Add(op::kAdd, {joined.mask, step.operand});
      } else {
        (joined.mask == nullptr ? joined.mask : joined.second_mask) = step.operand;
      }
      continue;
    }
    Value* keeps = step.keeps_where_true ? step.condition : patch.Add(op::kNot, {step.condition});
    Value* zero = patch.Scalar(DataType::kF32, 0);
    if (joined.mask == nullptr) only_fills = true;
    joined.keeps = joined.keeps != nullptr ? patch.Add(op::kAnd, {joined.keeps, keeps}) : keeps;
    joined.mask = patch.Add(op::kWhere, {keeps, joined.mask ? joined.mask : zero, step.operand});
    if (joined.second_mask != nullptr) {
      joined.second_mask = patch.Add(op::kWhere, {keeps, joined.second_mask, zero});
    }
  }
  return joined;
}

}  // namespace strop
