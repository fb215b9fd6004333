// Conv and ConvTranspose, with the epilogue of activation.h.
#include "schema/ops/families.h"
#include "schema/ops/shape_rules.h"
#include "schema/ops/window.h"

namespace strop {
namespace {

// Weights are [outputs, inputs / group, ...], or [inputs, outputs / group, ...] if transposed.
template <bool kTransposed>
absl::Status InferConvolution(Inference& node) {
  const Shape& input = node.shape();
  const Shape& weights = node.shape(kWeightsInput);
  const int64_t groups = node.attrs().Int("group");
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
  node.SetShape(std::move(output));
  return absl::OkStatus();
}

// Every weight is used once per pixel of the side that the window stands on.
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
  const int64_t groups = node.attrs.Int("group");
  return WeightChannels{groups, (*dims)[0] / groups, (*dims)[1], taps};
}

std::optional<Attributes> ConvolutionAbsorbingZeros(const Node& node) { return node.attrs; }

template <bool kTransposed>
OpDef Convolution(absl::string_view name) {
  OpDef op{.name = name,
           .signature = "F F F? F? -> F",
           .attributes = WindowAttributes(),
           .infer = InferConvolution<kTransposed>,
           .operations = ConvolutionOperations<kTransposed>,
           .flushes_subnormals = true,
           .data_inputs = 1 | 1 << kResidualInput,
           .weight_channels = ConvolutionChannels<kTransposed>};
  op.attributes.push_back(Defaulted("group", 1));
  for (const AttributeDef& def : Activation::AttributeDefs()) op.attributes.push_back(def);
  if (kTransposed) {
    op.attributes.push_back(Defaulted("output_padding", Dims{}));
    op.attributes.push_back(Defaulted("output_shape", Dims{}));
  } else {
    op.absorbing_zeros = ConvolutionAbsorbingZeros;
  }
  return op;
}

}  // namespace

void DefineConvolutionOps(OpList& ops) {
  ops.push_back(Convolution<false>("Conv"));
  ops.push_back(Convolution<true>("ConvTranspose"));
}

}  // namespace strop
