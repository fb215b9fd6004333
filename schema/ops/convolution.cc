#include "schema/ops/convolution.h"

#include "schema/ops/families.h"
#include "schema/ops/registry.h"
#include "schema/ops/shape_rules.h"
#include "schema/ops/window.h"

namespace strop {
namespace {

// Weights are [outputs, inputs / group, ...], or [inputs, outputs / group, ...] if transposed.
template <bool kTransposed>
absl::Status InferConvolution(Inference& node) {
  const Shape& input = node.shape();
  const Shape& weights = node.shape(kWeightsInput);
  const int64_t groups = node.params<ConvGeometry>().group;
  if (weights.size() != input.size()) {
    return Invalid("the input has the shape ", ToString(input), ", and the weights ",
                   ToString(weights));
  }
  STROP_ASSIGN_OR_RETURN(Shape output, InferWindowOutput(node));
  if (groups < 1 || (weights[0].is_constant() && weights[0].value() % groups != 0)) {
    return Invalid("weights of shape ", ToString(weights), " do not split into ", groups,
                   " groups");
  }
  const Dim channels_in = kTransposed ? weights[0] : weights[1] * groups;
  const Dim channels_out = kTransposed ? weights[1] * groups : weights[0];
  if (Differ(input[1], channels_in)) {
    return Invalid("the input has ", input[1].ToString(), " channels, but the weights expect ",
                   channels_in.ToString());
  }
  output.insert(output.begin(), {input[0], channels_out});
  if (node.has_input(kBiasInput)) {
    STROP_RETURN_IF_ERROR(CheckShape(node.shape(kBiasInput), {channels_out}, "the bias"));
  }
  if (node.has_input(kResidualInput)) {
    STROP_RETURN_IF_ERROR(CheckShape(node.shape(kResidualInput), output, "the residual"));
  }
  const auto* activation = node.node().params.Find<Activation>();
  if (activation != nullptr && activation->has_slopes) {
    if (activation->kind != Activation::Kind::kNone) {
      return Invalid("it has both slopes and another activation");
    }
    const Dim count = std::ssize(node.params<ChannelSlopes>().values);
    STROP_RETURN_IF_ERROR(CheckShape({count}, {channels_out}, "the list of slopes"));
  }
  node.SetShape(std::move(output));
  return absl::OkStatus();
}

// Every weight is used once per output pixel, or once per input pixel if transposed.
template <bool kTransposed>
double ConvolutionOperations(const Problem& problem) {
  const Dims& dims = kTransposed ? problem.input().dims : problem.output().dims;
  return 2.0 * static_cast<double>(dims[0] * ElementCount(DimSpan(dims).subspan(2))) *
         static_cast<double>(problem.input(kWeightsInput).count());
}

template <bool kTransposed>
std::optional<WeightChannels> ConvolutionChannels(const Node& node) {
  const std::optional<Dims> dims = node.input(kWeightsInput)->dims();
  if (!dims || node.output()->rank() < 0) return std::nullopt;
  const int64_t taps = ElementCount(DimSpan(*dims).subspan(2));
  if (!kTransposed) return WeightChannels{.channels = (*dims)[0], .inner = (*dims)[1] * taps};
  const int64_t groups = node.params.Get<ConvGeometry>().group;
  return WeightChannels{groups, (*dims)[0] / groups, (*dims)[1], taps};
}

std::optional<Params> ConvolutionAbsorbingZeros(const Node& node) { return node.params; }

template <bool kTransposed>
OpDef Convolution(DeclaredOp id) {
  return {.id = id,
          .signature = "F F F? F? -> F",
          .infer = InferConvolution<kTransposed>,
          .operations = ConvolutionOperations<kTransposed>,
          .flushes_subnormals = true,
          .data_inputs = 1 | 1 << kResidualInput,
          .absorbing_zeros = kTransposed ? nullptr : ConvolutionAbsorbingZeros,
          .weight_channels = ConvolutionChannels<kTransposed>};
}

}  // namespace

void DefineConvolutionOps(OpList& ops) {
  ops.push_back(Convolution<false>(op::kConv));
  ops.push_back(Convolution<true>(op::kConvTranspose));
}

}  // namespace strop
