#include "runtime/api/handles.h"
#include "runtime/api/inputs/made_up.h"
#include "runtime/tools/tools.h"

namespace strop::tools {

static_assert(kDynamicDim == api::kDynamicDim);

PortFacts FactsOf(const strop_port& port) { return {&port, port.port->name, port.port->type}; }

PortFacts FactsOfInput(const strop_session& session, size_t input) {
  PortFacts facts = FactsOf(session.signature().inputs[input]);
  facts.suggested_shape = api::SuggestedShape(session, input);
  return facts;
}

std::vector<Dims> GuessShapes(const PortFacts& input) {
  return api::GuessShapes(*input.handle, input.suggested_shape);
}

absl::StatusOr<absl::string_view> MakeUpData(strop_session& session, size_t input) {
  return api::MakeUpData(session.executor, input);
}

std::optional<size_t> PictureHeightAxis(DimSpan shape) {
  const std::optional<api::PictureAxes> axes = api::FindPictureAxes(shape);
  return axes ? std::optional(axes->height) : std::nullopt;
}

absl::Status SetNormalization(strop_frame_options& options, const std::vector<float>& mean,
                              const std::vector<float>& deviation) {
  const std::vector<float> valid = {1};
  STROP_RETURN_IF_ERROR(
      api::CheckPixelRule(mean.empty() ? valid : mean, deviation.empty() ? valid : deviation));
  options.settings.rule = api::PairUp(mean, deviation);
  return absl::OkStatus();
}

absl::StatusOr<FrameFacts> DescribeFrameInput(const strop_port& input, DimSpan shape,
                                              const strop_frame_options& options) {
  STROP_ASSIGN_OR_RETURN(const api::FrameTarget target,
                         api::DescribeTarget(input.AsPictureInput(), shape, options.settings));
  FrameFacts facts{.channels = target.channels,
                   .height = target.height,
                   .width = target.width,
                   .channels_last = target.channels_last,
                   .mean = {target.rule.mean.begin(), target.rule.mean.end()},
                   .deviation = {target.rule.deviation.begin(), target.rule.deviation.end()},
                   .quantizes = target.quantizes};
  using enum api::FrameTarget::RuleSource;
  facts.rule = target.rule_source == kCaller      ? FrameFacts::Rule::kFromOptions
               : target.rule_source == kModel     ? FrameFacts::Rule::kFromModel
               : target.rule_source == kUnitRange ? FrameFacts::Rule::kUnitRange
                                                  : FrameFacts::Rule::kBytes;
  return facts;
}

}  // namespace strop::tools
