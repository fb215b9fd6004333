#include <algorithm>

#include "absl/strings/str_join.h"

#include "apps/cli/files/picture.h"
#include "apps/common/console.h"
#include "apps/common/inputs/feed.h"
#include "runtime/api/handles.h"

namespace strop::cli {
namespace {

// Five halvings, after which the branches of most networks must still agree in size.
constexpr int64_t kUsualStride = 32;

std::vector<Dims> PictureShapes(const Picture& picture, const Port& port) {
  const Dims declared = DeclaredDims(port);
  const std::optional<api::PictureAxes> axes = api::FindPictureAxes(declared);
  if (!axes) {
    Refuse("a picture does not suit ", DescribeInput(port),
           ": that is not plainly one picture with 1 or 3 channels, first or last");
  }
  std::vector<Dims> shapes;
  // TFLite files often suggest 1x1, for want of anything better.
  const std::optional<Dims>& suggested = port.metadata.default_dims;
  if (suggested && suggested->size() == declared.size() && (*suggested)[axes->height] > 1 &&
      (*suggested)[axes->height + 1] > 1) {
    shapes.push_back(*suggested);
  }
  for (const int64_t multiple : {int64_t{1}, kUsualStride}) {
    Dims dims = declared;
    for (const size_t axis : {axes->height, axes->height + 1}) {
      const int64_t own = axis == axes->height ? picture.height() : picture.width();
      if (dims[axis] == api::kFreeSize) dims[axis] = CeilDivide(own, multiple) * multiple;
    }
    std::ranges::replace(dims, api::kFreeSize, 1);
    if (shapes.empty() || shapes.back() != dims) shapes.push_back(dims);
  }
  return shapes;
}

std::string DescribeRule(const api::FrameTarget& target, const Port& port) {
  const std::string numbers =
      absl::StrCat("mean ", absl::StrJoin(target.rule.mean, ","), " and deviation ",
                   absl::StrJoin(target.rule.deviation, ","));
  switch (target.rule_source) {
    case api::FrameTarget::RuleSource::kCaller:
      if (IsFloat(target.type) && std::ranges::max(target.rule.deviation) < 1) {
        Note(
            "--mean and --std are in pixel units, from 0 to 255; multiply values that are meant "
            "for pixels from 0 to 1 by 255");
      }
      return absl::StrCat("normalised with ", numbers, ", from the flags");
    case api::FrameTarget::RuleSource::kModel:
      return absl::StrCat("normalised with ", numbers, ", from the model's metadata");
    case api::FrameTarget::RuleSource::kUnitRange:
      Note(absl::StrCat("the model does not say how to normalise input ", Quoted(port.name),
                        ", so pixels were scaled to 0..1; --mean and --std choose otherwise"));
      return "scaled to 0..1";
    case api::FrameTarget::RuleSource::kBytes:
      break;
  }
  return target.type == DataType::kI8 ? "shifted to -128..127" : "kept at 0..255";
}

std::vector<std::string> PictureSteps(const Picture& picture, const api::FrameTarget& target,
                                      const Port& port, const api::FrameSettings& settings) {
  std::vector<std::string> steps = {absl::StrCat(
      picture.width(), "x", picture.height(), picture.is_grey() ? " grey " : " ", picture.format)};
  steps.insert(steps.end(), picture.changes.begin(), picture.changes.end());
  if (picture.width() != target.width || picture.height() != target.height) {
    const char* const verb = settings.fit == STROP_FIT_CROP        ? "scaled and cropped"
                             : settings.fit == STROP_FIT_LETTERBOX ? "letterboxed"
                                                                   : "stretched";
    steps.push_back(absl::StrCat(verb, " to ", target.width, "x", target.height));
  }
  steps.push_back(target.channels == 1
                      ? "as grey"
                      : absl::StrCat("as ", settings.bgr ? "BGR" : "RGB", " with channels ",
                                     target.channels_last ? "last" : "first"));
  steps.push_back(DescribeRule(target, port));
  if (target.quantization != nullptr) {
    steps.push_back(absl::StrCat("quantized with scale ", target.quantization->scales[0],
                                 " and zero point ", target.quantization->zero_points[0]));
  }
  return steps;
}

}  // namespace

Feed PictureFeed(const Bytes& file, const Port& port, const InputArguments& arguments) {
  const Picture picture = OrThrow(ReadPicture(file));
  const auto fill = [picture, &port, arguments](Session& session, size_t input) {
    const api::PixelRule rule = api::PairUp(arguments.mean, arguments.deviation);
    FrameOptions options;
    options.SetFit(arguments.fit)
        .SetBgr(arguments.bgr)
        .SetNormalization({rule.mean.begin(), rule.mean.end()},
                          {rule.deviation.begin(), rule.deviation.end()});
    session.SetFrame(input,
                     {picture.pixels.data(), picture.width(), picture.height(),
                      picture.is_grey() ? STROP_PIXELS_GRAY : STROP_PIXELS_RGB},
                     options);

    const View<const int64_t> dims = session.input_shape(input);
    const api::FrameSettings& settings = options.get()->settings;
    const api::FrameTarget target = OrThrow(
        api::DescribeTarget(port, DeclaredDims(port), {dims.data(), dims.size()}, settings));
    return PictureSteps(picture, target, port, settings);
  };
  return {.shapes = PictureShapes(picture, port), .fill = fill};
}

}  // namespace strop::cli
