#include "runtime/api/inputs/made_up.h"

#include <algorithm>
#include <array>

#include "absl/strings/ascii.h"
#include "absl/strings/match.h"
#include "absl/strings/numbers.h"
#include "absl/strings/str_split.h"

#include "runtime/api/inputs/made_up_numbers.h"
#include "schema/support/log.h"

namespace strop::api {
namespace {

// Sizes to try for a dynamic dimension, in order.
using TrialSizes = std::array<int64_t, 6>;
constexpr TrialSizes kSequenceLengths = {128, 256, 512, 16000, 64, 1};
constexpr TrialSizes kPictureSides = {224, 256, 320, 512, 64, 1};
constexpr TrialSizes kVolumeSides = {32, 64, 16, 8, 4, 1};
constexpr size_t kPictureBatchRank = 4;

// Fills in the dynamic dimensions whose role is plain: a batch, a cache that starts empty, and a
// picture's channels.
Dims WithEvidentSizes(const strop_port& input) {
  Dims dims = input.shape;
  for (size_t axis = 0; axis < dims.size(); ++axis) {
    if (dims[axis] != kDynamicDim) continue;
    const std::string name = absl::AsciiStrToLower((*input.port->type.shape)[axis].ToString());
    if ((axis == 0 && dims.size() > 1) || absl::StrContains(name, "batch")) {
      dims[axis] = 1;
    } else if (dims.size() > 2 && absl::StartsWith(name, "past")) {
      dims[axis] = 0;
    } else if (dims.size() == kPictureBatchRank && axis == 1 && dims.back() == kDynamicDim) {
      dims[axis] = kColorChannels;
    }
  }
  return dims;
}

// Ultralytics' exporter records the size that a YOLO model was made for, as "[height, width]".
std::optional<Dims> YoloShape(const strop_port& input, absl::string_view imgsz) {
  const std::optional<PictureAxes> axes = FindPictureAxes(input.shape);
  const std::vector<absl::string_view> sides =
      absl::StrSplit(imgsz, absl::ByAnyChar("[](), "), absl::SkipEmpty());
  if (!axes || sides.empty() || sides.size() > 2) return std::nullopt;
  Dims dims = input.shape;
  for (const size_t axis : {axes->height, axes->height + 1}) {
    int64_t side = 0;
    if (!absl::SimpleAtoi(axis == axes->height ? sides.front() : sides.back(), &side) || side < 1) {
      return std::nullopt;
    }
    if (dims[axis] == kDynamicDim) dims[axis] = side;
  }
  std::ranges::replace(dims, kDynamicDim, 1);
  return CheckInputDims(*input.port, dims).ok() ? std::optional(dims) : std::nullopt;
}

// Sets each shape that `given` lacks to the first guess with which the model can be planned.
absl::Status ChooseShapes(const Executor& given, strop_session& session) {
  const std::vector<strop_port>& ports = session.signature().inputs;
  std::vector<std::vector<Dims>> guesses;
  size_t trials = 1;
  for (size_t i = 0; i < ports.size(); ++i) {
    const std::optional<Dims>& dims = given.input_dims(i);
    guesses.push_back(dims ? std::vector{*dims}
                           : GuessShapes(ports[i], SuggestedShape(session, i)));
    if (guesses[i].empty()) {
      return Invalid("the model gives no shape for input ", Quoted(ports[i].port->name),
                     ", so one must be given");
    }
    trials = std::max(trials, guesses[i].size());
  }
  absl::Status first_failure;
  for (size_t trial = 0; trial < trials; ++trial) {
    for (size_t i = 0; i < ports.size(); ++i) {
      const Dims& dims = guesses[i][std::min(trial, guesses[i].size() - 1)];
      STROP_RETURN_IF_ERROR(session.executor.SetInputDims(i, dims));
    }
    if (trials == 1) return absl::OkStatus();
    absl::Status planned = session.executor.Prepare();
    if (!absl::IsInvalidArgument(planned)) return planned;
    first_failure.Update(planned);
  }
  return Invalid(first_failure.message(),
                 "; no other size that was tried suits the model, so give the inputs' shapes");
}

}  // namespace

std::optional<Dims> SuggestedShape(const strop_session& session, size_t input) {
  const strop_port& handle = session.signature().inputs[input];
  const Port& port = *handle.port;
  if (port.type.shape && ToDims(*port.type.shape)) return std::nullopt;
  if (port.metadata.default_dims) return port.metadata.default_dims;
  const auto& metadata = session.model.compiled->definition().metadata;
  const auto imgsz = metadata.find("imgsz");
  return imgsz != metadata.end() ? YoloShape(handle, imgsz->second) : std::nullopt;
}

std::vector<Dims> GuessShapes(const strop_port& input, const std::optional<Dims>& suggested) {
  if (suggested) return {*suggested};
  if (!input.port->type.shape) return {};
  const Dims evident = WithEvidentSizes(input);
  if (std::ranges::find(evident, kDynamicDim) == evident.end()) return {evident};
  const TrialSizes& sizes = evident.size() < kPictureBatchRank    ? kSequenceLengths
                            : evident.size() == kPictureBatchRank ? kPictureSides
                                                                  : kVolumeSides;
  // The second round takes inner axes for batches too, as they are in recurrent state.
  std::vector<Dims> shapes;
  for (const bool only_last_axis : {false, true}) {
    for (const int64_t size : sizes) {
      Dims& dims = shapes.emplace_back(evident);
      if (dims.back() == kDynamicDim) dims.back() = size;
      std::ranges::replace(dims, kDynamicDim, only_last_axis ? 1 : size);
    }
  }
  return shapes;
}

absl::StatusOr<absl::string_view> MakeUpData(Executor& executor, size_t input) {
  STROP_ASSIGN_OR_RETURN(void* buffer, executor.InputBuffer(input));
  const Port& port = executor.signature().inputs()[input];
  return MakeUpNumbers(input, port.name, port.type.element,
                       ElementCount(executor.input_dims(input).value()), buffer);
}

absl::StatusOr<std::unique_ptr<strop_session>> EmptySessionLike(const strop_session& source) {
  auto session = std::make_unique<strop_session>(source.model, source.executor.threads());
  STROP_RETURN_IF_ERROR(session->executor.SelectSignature(source.signature_index));
  session->signature_index = source.signature_index;
  return session;
}

absl::StatusOr<std::unique_ptr<strop_session>> WithAllInputs(const strop_session& source) {
  STROP_ASSIGN_OR_RETURN(std::unique_ptr<strop_session> session, EmptySessionLike(source));
  STROP_RETURN_IF_ERROR(ChooseShapes(source.executor, *session));
  Executor& executor = session->executor;
  const absl::Span<const Port> ports = executor.signature().inputs();
  for (size_t i = 0; i < ports.size(); ++i) {
    const TensorRef input{ports[i].type.element, executor.input_dims(i).value(),
                          source.executor.input_data(i)};
    STROP_RETURN_IF_ERROR(input.data != nullptr
                              ? executor.BindInput(i, input.data, input.byte_size())
                              : MakeUpData(executor, i).status());
    if (!source.executor.input_dims(i)) {
      Warn(absl::StrCat("input ", Quoted(ports[i].name), " (", Printable(ToString(ports[i].type)),
                        ") is taken to be ", ToString(input.dims),
                        SuggestedShape(source, i) ? ", as the file suggests" : ", a guess",
                        "; give its shape to choose otherwise"));
    }
  }
  return session;
}

}  // namespace strop::api
