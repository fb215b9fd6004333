// Fuses layer, RMS and instance norms that are decomposed into arithmetic.
#include <algorithm>

#include "optimizer/passes/match.h"
#include "optimizer/passes/passes.h"
#include "schema/ops/ops.h"
#include "schema/ops/shape_rules.h"

namespace strop {
namespace {

// The nodes of a match. A helper that finds what it looks for appends the nodes that it went
// through.
using Path = std::vector<Node*>;

void Extend(Path& path, const Path& more) { path.insert(path.end(), more.begin(), more.end()); }

Value* BaseOfPower(const Value* value, double exponent, Path& path) {
  Value* base = nullptr;
  if (const auto power = WithScalarOperand(value, op::kPow); power && power->scalar == exponent) {
    base = power->operand;
  } else if (const Node* root = ProducedBy(value, op::kSqrt); root && exponent == 0.5) {
    base = root->input(0);
  } else if (const Node* square = ProducedBy(value, op::kMul);
             square && exponent == 2 && square->input(0) == square->input(1)) {
    base = square->input(0);
  }
  if (base != nullptr) path.push_back(value->producer);
  return base;
}

// The v of 1 / sqrt(v).
Value* UnderInverseRoot(const Value* value, Path& path) {
  if (Value* base = BaseOfPower(value, -0.5, path)) return base;
  Path found = {value->producer};
  Value* base = BaseOfPower(Inverted(value), 0.5, found);
  if (base != nullptr) Extend(path, found);
  return base;
}

bool IsMeanOf(const Value* value, const Value* x, const Dims& axes, Path& path) {
  const std::optional<KeptReduction> mean = ReductionBehind(value, op::kReduceMean);
  if (!mean || mean->input != x || mean->axes != axes) return false;
  Extend(path, mean->nodes);
  return true;
}

// The x of x - mean(x).
Value* Uncentred(const Value* value, const Dims& axes, Path& path) {
  Node* difference = ProducedBy(value, op::kSub);
  Path found = {difference};
  if (!difference || !IsMeanOf(difference->input(1), difference->input(0), axes, found)) {
    return nullptr;
  }
  Extend(path, found);
  return difference->input(0);
}

// What stands under the root: epsilon plus the mean square of a value, or the variance of one.
struct Spread {
  Path path;
  Dims axes;
  double epsilon = 0;
  // The value whose mean square it is, and the one whose variance it is. Either may be null. If
  // both are set, mean_square_of = variance_of - mean(variance_of).
  Value* mean_square_of = nullptr;
  Value* variance_of = nullptr;
  // The nodes of x - mean(x), which a layer norm consumes and an RMS norm does not.
  Path centring;
};

std::optional<Spread> SpreadBehind(const Value* value, Path path) {
  Spread spread{std::move(path)};
  if (const std::optional<WithScalar> sum = WithScalarOperand(value, op::kAdd)) {
    spread.epsilon = sum->scalar;
    spread.path.push_back(sum->node);
    value = sum->operand;
  }
  // Keras and Flax write max(mean(x^2) - mean(x)^2, 0).
  if (const auto floor = WithScalarOperand(value, op::kMax); floor && floor->scalar == 0) {
    spread.path.push_back(floor->node);
    value = floor->operand;
  } else if (Node* relu = ProducedBy(value, op::kRelu)) {
    spread.path.push_back(relu);
    value = relu->input(0);
  }
  Node* difference = ProducedBy(value, op::kSub);
  const auto mean = ReductionBehind(difference ? difference->input(0) : value, op::kReduceMean);
  if (!mean || !(spread.epsilon >= 0)) return std::nullopt;
  Extend(spread.path, mean->nodes);
  spread.axes = mean->axes;
  Value* base = BaseOfPower(mean->input, 2, spread.path);
  if (base == nullptr) return std::nullopt;
  if (difference == nullptr) {
    spread.mean_square_of = base;
    spread.variance_of = Uncentred(base, spread.axes, spread.centring);
    return spread;
  }
  spread.path.push_back(difference);
  spread.variance_of = base;
  const Value* average = BaseOfPower(difference->input(1), 2, spread.path);
  return IsMeanOf(average, base, spread.axes, spread.path) ? std::optional(spread) : std::nullopt;
}

// 1 / sqrt(spread), or that times a constant gain.
struct Normalizer {
  Spread spread;
  Value* gain = nullptr;
};

std::optional<Normalizer> NormalizerBehind(const Value* value) {
  std::vector<Operands> choices = OperandsOf(value, op::kMul);
  std::erase_if(choices, [](const Operands& product) { return !product.second->constant; });
  Path path;
  Value* gain = nullptr;
  if (!choices.empty()) {
    path = {choices.front().node};
    value = choices.front().first;
    gain = choices.front().second;
  }
  const Value* radicand = UnderInverseRoot(value, path);
  std::optional<Spread> spread = SpreadBehind(radicand, std::move(path));
  return spread ? std::optional(Normalizer{*std::move(spread), gain}) : std::nullopt;
}

// The `axis` parameter that normalizes over `axes`. Nothing unless they are the trailing axes,
// apart from those of size 1.
std::optional<int64_t> StartOfTail(const Shape& shape, const Dims& axes) {
  const auto first = std::ranges::find_if(axes, [&](int64_t axis) { return shape[axis] != 1; });
  const int64_t start = first == axes.end() ? axes.back() : *first;
  for (int64_t axis = start; axis < std::ssize(shape); ++axis) {
    if (shape[axis] != 1 && std::ranges::count(axes, axis) == 0) return std::nullopt;
  }
  return start;
}

// Whether the axes are all those after a fixed number of channels, and their sizes are not fixed,
// as a layer norm's scale would need.
bool AreDynamicPixels(const Shape& shape, const Dims& axes) {
  return shape.size() == axes.size() + 2 && axes.front() == 2 && shape[1].is_constant() &&
         !ToDims(absl::MakeSpan(shape).subspan(2));
}

Value* Filled(const Dims& dims, double number, Patch& patch) {
  return patch.Add(op::kExpand, {patch.Scalar(DataType::kF32, number), patch.Ints(dims)});
}

// Replaces the node by op(x) * gain + shift, or the same of an instance norm. Other rules then fold
// the gain and the shift into the norm.
void ReplaceByNorm(const Op<LayerNormParams>& op, Value* x, const Normalizer& normalizer,
                   Value* shift, Patch& patch) {
  const Spread& spread = normalizer.spread;
  const auto epsilon = static_cast<float>(spread.epsilon);
  const auto replace = [&](Value* y) {
    patch.Consume(spread.path);
    if (normalizer.gain != nullptr) y = patch.Add(op::kMul, {y, normalizer.gain});
    patch.Replace(shift != nullptr ? patch.Add(op::kAdd, {y, shift}) : y);
  };
  if (OpId(op) == op::kLayerNormalization && AreDynamicPixels(*x->type.shape, spread.axes)) {
    const Dims channels = {(*x->type.shape)[1].value()};
    return replace(patch.Add(op::kInstanceNormalization,
                             {x, Filled(channels, 1, patch), Filled(channels, 0, patch)},
                             {.epsilon = epsilon}));
  }
  // A single axis elsewhere, such as the channels, is moved to the end and back.
  Dims order = AllAxes(x->rank());
  std::optional<int64_t> axis = StartOfTail(*x->type.shape, spread.axes);
  if (!axis && spread.axes.size() > 1) return patch.Decline("its axes are not the last ones");
  if (!axis) {
    std::rotate(order.begin() + spread.axes[0], order.begin() + spread.axes[0] + 1, order.end());
    axis = x->rank() - 1;
  }
  const Shape shape = Permuted(*x->type.shape, order);
  const std::optional<Dims> dims = ToDims(absl::MakeSpan(shape).subspan(*axis));
  if (!dims) return patch.Decline("the size of a normalized axis is not fixed");

  Value* ones = Filled(*dims, 1, patch);
  Value* y = patch.Add(op, {patch.Transpose(x, order), ones}, {.axis = *axis, .epsilon = epsilon});
  replace(patch.Transpose(y, Inverse(order)));
}

bool ReplaceQuotient(Value* numerator, Normalizer normalizer, Patch& patch) {
  Spread& spread = normalizer.spread;
  if (Path path;
      spread.variance_of && Uncentred(numerator, spread.axes, path) == spread.variance_of) {
    Extend(spread.path, spread.centring);
    Extend(spread.path, path);
    ReplaceByNorm(op::kLayerNormalization, spread.variance_of, normalizer, nullptr, patch);
    return true;
  }
  if (numerator != spread.mean_square_of) return false;
  ReplaceByNorm(op::kRMSNormalization, numerator, normalizer, nullptr, patch);
  return true;
}

// (x - mean(x)) / sqrt(variance(x) + epsilon) = LayerNormalization(x)
// x / sqrt(mean(x^2) + epsilon) = RMSNormalization(x)
void RecognizeNormQuotient(Node& node, Patch& patch) {
  if (!MakesFloat32(node)) return;
  if (Path path; node.Is(op::kDiv)) {
    const Value* radicand = BaseOfPower(node.input(1), 0.5, path);
    const std::optional<Spread> spread = SpreadBehind(radicand, std::move(path));
    if (spread && !ReplaceQuotient(node.input(0), {*spread}, patch) && !node.input(0)->constant) {
      patch.Decline("it divides by the spread of another value");
    }
  }
  for (const Operands& product : OperandsOf(node.output(), op::kMul)) {
    const std::optional<Normalizer> normalizer = NormalizerBehind(product.second);
    if (normalizer && ReplaceQuotient(product.first, *normalizer, patch)) return;
  }
}

// Whether the value is mean(x) * factor, or with `negated` its negative.
bool IsScaledMean(const Value* value, const Value* factor, bool negated, Spread& spread) {
  if (Node* neg = ProducedBy(value, op::kNeg); neg && negated) {
    spread.path.push_back(neg);
    return IsScaledMean(neg->input(0), factor, false, spread);
  }
  for (auto [node, mean, other] : OperandsOf(value, op::kMul)) {
    if (other != factor) continue;
    spread.path.push_back(node);
    if (negated) {
      Node* neg = ProducedBy(mean, op::kNeg);
      if (neg == nullptr) return false;
      spread.path.push_back(neg);
      mean = neg->input(0);
    }
    return IsMeanOf(mean, spread.variance_of, spread.axes, spread.path);
  }
  return false;
}

// TensorFlow's x * m + (shift - mean(x) * m), where m = gain / sqrt(variance(x) + epsilon)
void RecognizeNormSum(Node& node, Patch& patch) {
  if (!MakesFloat32(node)) return;
  const bool subtracts = node.Is(op::kSub);
  for (const Operands& sum : OperandsOf(node.output(), subtracts ? op::kSub : op::kAdd)) {
    for (const auto& [product, x, factor] : OperandsOf(sum.first, op::kMul)) {
      std::optional<Normalizer> normalizer = NormalizerBehind(factor);
      if (!normalizer || normalizer->spread.variance_of != x) continue;
      Spread& spread = normalizer->spread;
      Node* shifted = subtracts ? nullptr : ProducedBy(sum.second, op::kSub);
      if (shifted != nullptr) spread.path.push_back(shifted);
      if (!IsScaledMean(shifted ? shifted->input(1) : sum.second, factor, !subtracts && !shifted,
                        spread)) {
        continue;
      }
      spread.path.push_back(product);
      Extend(spread.path, spread.centring);
      return ReplaceByNorm(op::kLayerNormalization, x, *normalizer,
                           shifted ? shifted->input(0) : nullptr, patch);
    }
  }
}

// norm(x, scale) * c = norm(x, scale * c), and LayerNormalization(x, scale) + c takes c as its bias
void AbsorbAffine(Node& node, Patch& patch) {
  const bool adds = node.Is(op::kAdd);
  for (const auto& [unused, y, constant] : OperandsOf(node.output(), adds ? op::kAdd : op::kMul)) {
    Node* norm = ProducedBy(y, op::kLayerNormalization);
    if (norm == nullptr && !adds) norm = ProducedBy(y, op::kRMSNormalization);
    if (!norm || norm->outputs.size() != 1 || norm->input(2) || !constant->constant) continue;
    if (!MakesFloat32(node) || constant->rank() > y->rank()) continue;
    const absl::Span<const Dim> shape = *y->type.shape;
    const auto dims =
        ToDims(shape.subspan(WrapAxis(norm->params.Get<LayerNormParams>().axis, y->rank())));
    if (!dims || !ProvablySameShape(y, node.output())) continue;
    Dims own = constant->constant.dims();
    while (own.size() > dims->size() && own.front() == 1) own.erase(own.begin());
    if (own.size() > dims->size()) {
      return patch.Decline("its constant varies along an axis that is not normalized");
    }
    Value* c = patch.Add(op::kExpand,
                         {patch.AddConstant(constant->constant.Reshaped(own)), patch.Ints(*dims)});
    Value* scale = adds ? norm->input(1) : patch.Add(op::kMul, {norm->input(1), c});
    patch.Consume(norm);
    return patch.Replace(
        patch.Rebuild(*norm, {norm->input(0), scale, adds ? c : nullptr}, norm->params));
  }
}

// Whether the value has a number for each channel of `y`, and varies along no other axis.
bool IsChannelList(const Value* value, const Value* y) {
  if (y->rank() < 2 || value->rank() < y->rank() - 1 || value->rank() > y->rank()) return false;
  const Dim& channels = (*y->type.shape)[1];
  Shape list(y->rank(), 1);
  list[1] = channels;
  list.erase(list.begin(), list.end() - value->rank());
  return channels.is_constant() && *value->type.shape == list;
}

// InstanceNormalization(x, scale, bias) * c = InstanceNormalization(x, scale * c, bias * c), and +
// c goes into the bias. c may be computed, as in adaptive instance normalization (AdaIN).
void AbsorbIntoInstanceNorm(Node& node, Patch& patch) {
  if ((!node.Is(op::kMul) && !node.Is(op::kAdd)) || !MakesFloat32(node)) return;
  for (const auto& [unused, y, list] : OperandsOf(node.output(), node.op->id)) {
    Node* norm = ProducedBy(y, op::kInstanceNormalization);
    if (norm == nullptr || !IsChannelList(list, y)) continue;
    Value* c = patch.Add(op::kReshape, {list, patch.Ints({(*y->type.shape)[1].value()})});
    Value* scale = node.Is(op::kMul) ? patch.Add(op::kMul, {norm->input(1), c}) : norm->input(1);
    Value* bias = patch.Add(node.op->id, {norm->input(2), c});
    patch.Consume(norm);
    return patch.Replace(patch.Rebuild(*norm, {norm->input(0), scale, bias}, norm->params));
  }
}

}  // namespace

Pass RecognizeLayerNormPass() {
  return {"recognize-layer-norm",
          "layer, RMS and instance norms made one node, or given their scale or bias",
          {RecognizeNormQuotient, RecognizeNormSum, AbsorbAffine, AbsorbIntoInstanceNorm}};
}

}  // namespace strop
