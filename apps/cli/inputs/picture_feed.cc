#include <algorithm>

#include "absl/strings/str_join.h"

#include "apps/cli/files/picture.h"
#include "apps/common/console.h"
#include "apps/common/inputs/feed.h"

namespace strop::cli {
namespace {

// Most networks halve the picture five times, and their branches must still agree in size then.
constexpr int64_t kUsualStride = 32;

std::vector<Dims> PictureShapes(const Picture& picture, const tools::PortFacts& port) {
  const Dims declared = DeclaredDims(port);
  const std::optional<size_t> height = tools::PictureHeightAxis(declared);
  if (!height) {
    Refuse("a picture does not suit ", DescribeInput(port),
           ": that is not plainly one picture with 1 or 3 channels, first or last");
  }
  std::vector<Dims> shapes;
  // TFLite files often suggest 1x1, for want of anything better.
  const std::optional<Dims>& suggested = port.suggested_shape;
  if (suggested && suggested->size() == declared.size() && (*suggested)[*height] > 1 &&
      (*suggested)[*height + 1] > 1) {
    shapes.push_back(*suggested);
  }
  for (const int64_t multiple : {int64_t{1}, kUsualStride}) {
    Dims dims = declared;
    for (const size_t axis : {*height, *height + 1}) {
      const int64_t own = axis == *height ? picture.height() : picture.width();
      if (dims[axis] == tools::kDynamicDim) dims[axis] = CeilDivide(own, multiple) * multiple;
    }
    std::ranges::replace(dims, tools::kDynamicDim, 1);
    if (shapes.empty() || shapes.back() != dims) shapes.push_back(dims);
  }
  return shapes;
}

std::string DescribeRule(const tools::FrameFacts& target, const tools::PortFacts& port) {
  const std::string numbers = absl::StrCat("mean ", absl::StrJoin(target.mean, ","),
                                           " and deviation ", absl::StrJoin(target.deviation, ","));
  switch (target.rule) {
    case tools::FrameFacts::Rule::kFromOptions:
      if (IsFloat(port.type.element) && std::ranges::max(target.deviation) < 1) {
        Note(
            "--mean and --std are in pixel units, from 0 to 255; multiply values that are meant "
            "for pixels from 0 to 1 by 255");
      }
      return absl::StrCat("normalised with ", numbers, ", from the flags");
    case tools::FrameFacts::Rule::kFromModel:
      return absl::StrCat("normalised with ", numbers, ", from the model's metadata");
    case tools::FrameFacts::Rule::kUnitRange:
      Note(absl::StrCat("the model does not say how to normalise input ", Quoted(port.name),
                        ", so pixels were scaled to 0..1; --mean and --std choose otherwise"));
      return "scaled to 0..1";
    case tools::FrameFacts::Rule::kBytes:
      break;
  }
  return port.type.element == DataType::kI8 ? "shifted to -128..127" : "kept at 0..255";
}

std::vector<std::string> PictureSteps(const Picture& picture, const tools::FrameFacts& target,
                                      const tools::PortFacts& port,
                                      const InputArguments& arguments) {
  std::vector<std::string> steps = {absl::StrCat(
      picture.width(), "x", picture.height(), picture.is_grey() ? " grey " : " ", picture.format)};
  steps.insert(steps.end(), picture.changes.begin(), picture.changes.end());
  if (picture.width() != target.width || picture.height() != target.height) {
    const char* const verb = arguments.fit == STROP_FIT_CROP        ? "scaled and cropped"
                             : arguments.fit == STROP_FIT_LETTERBOX ? "letterboxed"
                                                                    : "stretched";
    steps.push_back(absl::StrCat(verb, " to ", target.width, "x", target.height));
  }
  steps.push_back(target.channels == 1
                      ? "as grey"
                      : absl::StrCat("as ", arguments.bgr ? "BGR" : "RGB", " with channels ",
                                     target.channels_last ? "last" : "first"));
  steps.push_back(DescribeRule(target, port));
  if (target.quantizes) {
    steps.push_back(absl::StrCat("quantized with scale ", port.type.quantization->scales[0],
                                 " and zero point ", port.type.quantization->zero_points[0]));
  }
  return steps;
}

}  // namespace

Feed PictureFeed(const Bytes& file, const tools::PortFacts& port, const InputArguments& arguments) {
  const Picture picture = OrThrow(ReadPicture(file));
  const auto fill = [picture, &port, arguments](Session& session, size_t input) {
    FrameOptions options;
    options.SetFit(arguments.fit).SetBgr(arguments.bgr);
    OrThrow(tools::SetNormalization(*options.get(), arguments.mean, arguments.deviation));
    session.SetFrame(input,
                     {picture.pixels.data(), picture.width(), picture.height(),
                      picture.is_grey() ? STROP_PIXELS_GRAY : STROP_PIXELS_RGB},
                     options);

    const View<const int64_t> dims = session.input_shape(input);
    const tools::FrameFacts target = OrThrow(
        tools::DescribeFrameInput(*port.handle, {dims.data(), dims.size()}, *options.get()));
    return PictureSteps(picture, target, port, arguments);
  };
  return {.shapes = PictureShapes(picture, port), .fill = fill};
}

}  // namespace strop::cli
