#include <algorithm>
#include <array>
#include <random>

#include "absl/strings/ascii.h"
#include "absl/strings/match.h"

#include "apps/common/inputs/feed.h"
#include "runtime/api/frame.h"

namespace strop::cli {
namespace {

// Sizes to try for a free axis, in order.
using TrialSizes = std::array<int64_t, 6>;
constexpr TrialSizes kSequenceLengths = {128, 256, 512, 16000, 64, 1};
constexpr TrialSizes kPictureSides = {224, 256, 320, 512, 64, 1};
constexpr TrialSizes kVolumeSides = {32, 64, 16, 8, 4, 1};
constexpr size_t kPictureBatchRank = 4;

// Fills in the free sizes whose role is plain: a batch, and a picture's channels.
Dims WithEvidentSizes(const Port& port) {
  Dims dims = DeclaredDims(port);
  for (size_t axis = 0; axis < dims.size(); ++axis) {
    if (dims[axis] != api::kFreeSize) continue;
    const std::string name = absl::AsciiStrToLower((*port.type.shape)[axis].ToString());
    if ((axis == 0 && dims.size() > 1) || absl::StrContains(name, "batch")) {
      dims[axis] = 1;
    } else if (dims.size() == kPictureBatchRank && axis == 1 && dims.back() == api::kFreeSize) {
      dims[axis] = api::kColorChannels;
    }
  }
  return dims;
}

std::vector<Dims> PlausibleShapes(const Port& port) {
  if (port.metadata.default_dims && !(port.type.shape && ToDims(*port.type.shape))) {
    return {*port.metadata.default_dims};
  }
  const Dims evident = WithEvidentSizes(port);
  if (std::ranges::find(evident, api::kFreeSize) == evident.end()) return {evident};
  const TrialSizes& sizes = evident.size() < kPictureBatchRank    ? kSequenceLengths
                            : evident.size() == kPictureBatchRank ? kPictureSides
                                                                  : kVolumeSides;
  // The second round takes inner axes for batches too, as they are in recurrent state.
  std::vector<Dims> shapes;
  for (const bool only_last_axis : {false, true}) {
    for (const int64_t size : sizes) {
      Dims& dims = shapes.emplace_back(evident);
      if (dims.back() == api::kFreeSize) dims.back() = size;
      std::ranges::replace(dims, api::kFreeSize, only_last_axis ? 1 : size);
    }
  }
  return shapes;
}

std::vector<std::string> FillWithNoise(Session& session, size_t input, DataType type) {
  constexpr double kByteValues = 256;
  const View<std::byte> buffer = session.InputBuffer<std::byte>(input);
  // Wider integers may be indices, of which only 0 is sure to be valid.
  if (!IsFloat(type) && !(IsInteger(type) && SizeOf(type) == 1)) return {"zeros"};
  std::minstd_rand random(input + 1);
  std::uniform_real_distribution<double> noise(0, IsFloat(type) ? 1 : kByteValues);
  const ElementWriter<double> writer(type, buffer.data());
  const auto count = static_cast<int64_t>(buffer.size() / SizeOf(type));
  for (int64_t i = 0; i < count; ++i) writer.Set(i, noise(random));
  return {"random numbers"};
}

}  // namespace

Feed MadeUpFeed(const Port& port) {
  return {.shapes = PlausibleShapes(port), .fill = [&port](Session& session, size_t input) {
            return FillWithNoise(session, input, port.type.element);
          }};
}

}  // namespace strop::cli
