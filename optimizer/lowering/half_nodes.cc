// A forward pass estimates each value's magnitude from the constants, and finds the nodes whose
// operands fit f16. A backward pass then drops the cheap nodes that lead to anything but an f16
// layer. That leaves a model's tail, such as box decoding, in f32.
#include "optimizer/lowering/half_nodes.h"

#include <algorithm>
#include <cmath>
#include <optional>
#include <vector>

#include "kernels/common/float_conversion.h"
#include "kernels/core/constant_inputs.h"
#include "schema/graph/op_def.h"
#include "schema/ops/ops.h"

namespace strop {
namespace {

// What is assumed of a float input, and of any value that nothing more is known about.
constexpr double kPixelMagnitude = 255;
// Of raw audio, and of numbers that were integers of 16 bits or more.
constexpr double kSampleMagnitude = 32768;
// Finite, so that its product with 0 is a number.
constexpr double kUnbounded = 1e30;
// Half of f16's range, since magnitudes are only estimates.
constexpr double kLargestMagnitude = 65504.0 / 2;
constexpr double kSmallestNormalHalf = 0x1p-14;
// Most elements of a computed value are well below its magnitude, and should still be normal.
constexpr double kSmallestMagnitude = 16 * kSmallestNormalHalf;
// A layer's gain is estimated for independent inputs, which real ones are not, and the error would
// compound. So a layer that was trained with a bias is taken to gain up to this much less.
constexpr double kGainUncertainty = 4;

bool IsAnyOf(const Node& node, OpIds ops) { return std::ranges::count(ops, node.op->id) > 0; }

bool IsFloatValue(const Value* value) { return value != nullptr && IsFloat(value->type.element); }

bool FitsHalves(double magnitude, double smallest = kSmallestMagnitude) {
  return magnitude == 0 || (magnitude >= smallest && magnitude <= kLargestMagnitude);
}

// Of a sum of independent terms. Unlike std::hypot, it gives the same bits on every CPU.
double MagnitudeOfSum(double a, double b) { return std::sqrt(a * a + b * b); }

// Infinities do not count, since f16 has them.
double LargestFinite(const Constant& constant) {
  // Larger constants are only sampled: they are tables or masks.
  constexpr int64_t kMostElementsRead = 1 << 16;
  double largest = 0;
  for (const double number :
       constant.count() <= kMostElementsRead ? constant.Load().ToDoubles() : constant.Sample()) {
    if (std::isfinite(number)) largest = std::max(largest, std::abs(number));
  }
  return largest;
}

double MagnitudeAfter(const Activation& activation, double x) {
  using enum Activation::Kind;
  const double alpha = std::abs(activation.alpha);
  switch (activation.kind) {
    case kRelu:
      return x * std::sqrt(0.5);
    case kClip:
      return std::max(std::abs(activation.Apply(x)), std::abs(activation.Apply(-x)));
    case kLeakyRelu:
    case kElu:
      return x * std::max(alpha, 1.0);
    case kHardSigmoid:
    case kSigmoid:
    case kTanh:
      return 1;
    default:
      return x;
  }
}

// `b_is_constant` matters to a division: a computed divisor is taken to normalize.
double MagnitudeAfter(const ChainStep& step, double a, double b, bool b_is_constant) {
  using enum ChainStep::Op;
  switch (step.op) {
    case kAdd:
    case kSub:
      return MagnitudeOfSum(a, b);
    case kMul:
      return a * b;
    case kDiv:
      return b_is_constant && b > 0 ? a / b : std::min(a, kPixelMagnitude);
    case kMin:
    case kMax:
      return std::max(a, b);
    case kPRelu:
      return a * std::max(b, 1.0);
    case kSqrt:
      return std::sqrt(a);
    case kReciprocal:
    case kErf:
    case kSin:
    case kCos:
      return 1;
    case kExp:
      // e^5 is below kPixelMagnitude.
      return a <= 5 ? kPixelMagnitude : kUnbounded;
    case kLog:
      return kPixelMagnitude;
    case kActivation:
      return MagnitudeAfter(step.activation, a);
    default:
      return a;
  }
}

// Empty unless the node is elementwise arithmetic or an activation.
std::vector<ChainStep> ElementwiseSteps(const Node& node) {
  if (const Chain* chain = node.As(op::kElementwiseChain)) return chain->steps;
  if (const std::optional<ChainStep::Op> op = Chain::StepFor(node.op->id)) {
    const ChainStep step{*op, 0, static_cast<int>(node.inputs.size()) - 1};
    if (step.b == (step.is_binary() ? 1 : 0)) return {step};
  } else if (node.op->as_activation != nullptr) {
    if (const auto activation = node.op->as_activation(node)) return {{.activation = *activation}};
  }
  return {};
}

// By how much a layer's weights multiply the magnitude of its input.
struct Gains {
  // Over all output channels, for independent inputs.
  double usual = 0;
  // In the worst channel, for inputs that are independent or all equal. No weight is larger.
  double worst = 0;
  // The root of the weights' mean square.
  double weight = 0;
};

Gains GainsOf(const Constant& weights, const WeightChannels& shape) {
  const Tensor floats =
      (weights.type() == DataType::kF32 ? weights : ConvertedFloats(weights, DataType::kF32))
          .Load();
  std::vector<double> sums(shape.groups * shape.channels);
  std::vector<double> squares(sums.size());
  const auto* weight = floats.data<float>();
  for (int64_t row = 0; row < shape.groups * shape.outer; ++row) {
    const int64_t first = row / shape.outer * shape.channels;
    for (int64_t channel = first; channel < first + shape.channels; ++channel) {
      double sum = 0;
      double square = 0;
      for (const float* end = weight + shape.inner; weight != end; ++weight) {
        sum += *weight;
        square += double{*weight} * *weight;
      }
      sums[channel] += sum;
      squares[channel] += square;
    }
  }
  double total = 0;
  double worst = 0;
  for (size_t channel = 0; channel < sums.size(); ++channel) {
    total += squares[channel];
    worst = std::max({worst, squares[channel], sums[channel] * sums[channel]});
  }
  if (!std::isfinite(total)) return {kUnbounded, kUnbounded, kUnbounded};
  return {std::sqrt(total / static_cast<double>(sums.size())), std::sqrt(worst),
          std::sqrt(total / static_cast<double>(weights.count()))};
}

// Whether it is a convolution along one axis of a mono or stereo signal.
bool ReadsWaveform(const Node& layer) {
  const Dims& dims = layer.input(kWeightsInput)->constant.dims();
  return layer.Is(op::kConv) && dims[1] * layer.params.Get<ConvGeometry>().group <= 2 &&
         std::ranges::count_if(DimSpan(dims).subspan(2), [](int64_t taps) { return taps > 1; }) ==
             1;
}

class HalfNodeFinder {
 public:
  explicit HalfNodeFinder(const Graph& graph) : graph_(graph), values_(graph.value_count()) {}

  HashSet<const Node*> Find() && {
    for (const Port& port : graph_.inputs()) values_[port.value->id].depends_on_data = true;
    for (const Node& node : graph_.nodes()) Estimate(node);
    for (const Port& port : graph_.outputs()) values_[port.value->id].is_read_wide = true;
    for (auto node = graph_.nodes().rbegin(); node != graph_.nodes().rend(); ++node) {
      const auto is_read_wide = [&](const Value* value) { return values_[value->id].is_read_wide; };
      if (!node->op->has_epilogue() && std::ranges::any_of(node->outputs, is_read_wide)) {
        fit_.erase(&*node);
      }
      if (fit_.contains(&*node) || node->op->reads_only_shapes) continue;
      for (const Value* input : node->inputs) {
        if (input != nullptr) values_[input->id].is_read_wide = true;
      }
    }
    return std::move(fit_);
  }

 private:
  struct Facts {
    double magnitude = kPixelMagnitude;
    // False for what follows from constants and shapes alone, such as a grid of coordinates.
    bool depends_on_data = false;
    // The caller or a node that is not in f16 reads it.
    bool is_read_wide = false;
  };

  struct Verdict {
    double magnitude;
    bool fits = false;
  };

  double MagnitudeOf(const Value* value) const {
    if (value == nullptr) return 0;
    return value->constant ? LargestFinite(value->constant) : values_[value->id].magnitude;
  }

  bool Fits(const Value* value) const {
    if (!IsFloatValue(value)) return true;
    if (!kSinglePrecisionOrLess.Contains(value->type.element)) return false;
    if (value->constant) return FitsHalves(MagnitudeOf(value), kSmallestNormalHalf);
    return FitsHalves(MagnitudeOf(value));
  }

  void Estimate(const Node& node) {
    const bool depends_on_data =
        !node.op->reads_only_shapes && std::ranges::any_of(node.inputs, [&](const Value* input) {
          return input != nullptr && values_[input->id].depends_on_data;
        });
    // Without a rank, the shape rule has not checked the node yet.
    const bool can_judge = IsFloatValue(node.output()) && node.output()->rank() >= 0;
    const Verdict verdict = can_judge ? Judge(node) : Verdict{kPixelMagnitude};
    if (verdict.fits) fit_.insert(&node);
    for (const Value* output : node.outputs) {
      values_[output->id] = {std::min(verdict.magnitude, kUnbounded), depends_on_data};
    }
  }

  Verdict Judge(const Node& node) const {
    if (node.op->has_epilogue()) return JudgeLayer(node);
    if (const std::vector<ChainStep> steps = ElementwiseSteps(node); !steps.empty()) {
      return JudgeElementwise(node, steps);
    }
    const Value* first = node.input(0);
    if (node.Is(op::kCast) && !IsFloatValue(first)) {
      return {SizeOf(first->type.element) == 1 ? kPixelMagnitude : kSampleMagnitude};
    }
    if (IsAnyOf(node, {op::kCast, op::kAveragePool, op::kReduceMean, op::kResize})) {
      return {MagnitudeOf(first), Fits(first) && Fits(node.output())};
    }
    if (const SqueezeExciteParams* gate = node.As(op::kSqueezeExcite)) {
      // Its layers compute in f32, so only what it reads and writes must fit.
      const double y = MagnitudeAfter(gate->activations.back(), kUnbounded);
      return {y, FitsHalves(y) &&
                     std::ranges::all_of(node.inputs, [&](const Value* x) { return Fits(x); })};
    }
    double largest = 0;
    for (const Value* input : node.inputs) {
      if (IsFloatValue(input)) largest = std::max(largest, MagnitudeOf(input));
    }
    if (node.op->picks_elements || node.Is(op::kPad)) {
      return {largest,
              !node.Is(op::kReduceMin) &&
                  std::ranges::all_of(node.inputs, [&](const Value* x) { return Fits(x); })};
    }
    return {MagnitudeOfOther(node, largest)};
  }

  // For the operators that always compute in f32.
  double MagnitudeOfOther(const Node& node, double largest_input) const {
    if (node.Is(op::kSoftmax)) return 1;
    if (node.Is(op::kAttention)) return MagnitudeOf(node.input(2));
    if (IsAnyOf(node, {op::kBatchNormalization, op::kInstanceNormalization, op::kGroupNormalization,
                       op::kLayerNormalization, op::kRMSNormalization, op::kLpNormalization,
                       op::kLSTM, op::kGRU})) {
      return kPixelMagnitude;
    }
    const double x = std::max(largest_input, kPixelMagnitude);
    const bool grows = IsAnyOf(node, {op::kReduceSum, op::kReduceL1, op::kReduceSumSquare,
                                      op::kReduceProd, op::kCumSum, op::kDFT, op::kSTFT}) ||
                       (node.Is(op::kPow) && MagnitudeOf(node.input(1)) > 1);
    return grows ? x * x : x;
  }

  Verdict JudgeElementwise(const Node& node, const std::vector<ChainStep>& steps) const {
    using enum ChainStep::Op;
    std::vector<double> magnitudes;
    magnitudes.reserve(node.inputs.size() + steps.size());
    for (const Value* input : node.inputs) magnitudes.push_back(MagnitudeOf(input));
    bool fits = true;
    for (const ChainStep& step : steps) {
      const Value* b = node.input(step.b);
      const bool b_is_constant = b != nullptr && b->constant;
      const double result = std::min(
          MagnitudeAfter(step, magnitudes[step.a], magnitudes[step.b], b_is_constant), kUnbounded);
      magnitudes.push_back(result);
      // A table of divisors may hold small ones, which its magnitude does not show.
      const bool is_cheap = step.op == kDiv ? b_is_constant && b->constant.count() == 1
                                            : step.op < kSqrt || step.op == kActivation;
      fits = fits && is_cheap && FitsHalves(result) && Fits(node.input(step.a)) && Fits(b);
    }
    return {magnitudes.back(), fits};
  }

  Verdict JudgeLayer(const Node& node) const {
    const Constant& weights = node.input(kWeightsInput)->constant;
    const Value* bias = node.input(kBiasInput);
    const Value* residual = node.input(kResidualInput);
    Activation activation = node.params.Get<Activation>();
    // The steepest of a PRelu's slopes bounds the magnitude.
    for (const float slope : SlopesOf(node.params)) {
      activation = {Activation::Kind::kLeakyRelu, std::max(activation.alpha, std::abs(slope))};
    }
    const double added = MagnitudeOfSum(MagnitudeOf(bias), MagnitudeOf(residual));
    double x = MagnitudeOf(node.input(0));
    const std::optional<WeightChannels> channels = node.op->weight_channels(node);
    // Among these are attention's scores, which lose too much accuracy in f16.
    if (!weights || weights.count() == 0 || !channels ||
        !kSinglePrecisionOrLess.Contains(weights.type())) {
      const double product = x * MagnitudeOf(node.input(kWeightsInput));
      return {MagnitudeAfter(activation, MagnitudeOfSum(product, added))};
    }
    if (x >= kPixelMagnitude && ReadsWaveform(node)) x = std::max(x, kSampleMagnitude);
    const GemmParams* gemm = node.As(op::kGemm);
    const double alpha = gemm != nullptr ? std::abs(gemm->alpha) : 1;
    const Gains gains = GainsOf(weights, *channels);
    double y = MagnitudeOfSum(x * gains.usual * alpha, added);
    const bool is_in_range =
        FitsHalves(x) && FitsHalves(y) && Fits(bias) && Fits(residual) &&
        (x * gains.worst * std::max(alpha, 1.0)) + added <= kLargestMagnitude &&
        FitsHalves(gains.worst) && gains.weight >= kSmallestNormalHalf;
    if (FitsHalves(x) && y > kPixelMagnitude && bias != nullptr && bias->constant &&
        LooksLearned(bias->constant)) {
      y = std::max(y / kGainUncertainty, kPixelMagnitude);
    }
    const bool must_be_exact = node.strictness.direct_sums || node.strictness.keeps_subnormals ||
                               (residual != nullptr && !values_[residual->id].depends_on_data) ||
                               AreDesignedFilters(weights);
    return {MagnitudeAfter(activation, y), is_in_range && !must_be_exact};
  }

  const Graph& graph_;
  // By value id.
  std::vector<Facts> values_;
  HashSet<const Node*> fit_;
};

}  // namespace

HashSet<const Node*> NodesFitForHalves(const Graph& graph) { return HalfNodeFinder(graph).Find(); }

}  // namespace strop
