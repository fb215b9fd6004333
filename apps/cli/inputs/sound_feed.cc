#include <algorithm>
#include <cmath>
#include <limits>

#include "apps/cli/files/sound.h"
#include "apps/common/console.h"
#include "apps/common/inputs/feed.h"

namespace strop::cli {
namespace {

// The samples lie along the one fixed axis above 1, or else along the last dynamic one.
Dims SoundShape(const tools::PortFacts& port, int64_t length) {
  Dims dims = DeclaredDims(port);
  const auto long_axes = std::ranges::count_if(dims, [](int64_t size) { return size > 1; });
  const auto last_dynamic = std::find(dims.rbegin(), dims.rend(), tools::kDynamicDim);
  // Beside a fixed length only the batch may be dynamic; anything else is a sequence of features.
  const bool suits = long_axes == 0 ? last_dynamic != dims.rend()
                                    : long_axes == 1 && last_dynamic >= dims.rend() - 1;
  const bool takes_samples = IsFloat(port.type.element) ||
                             (port.type.element == DataType::kI16 && !port.type.quantization);
  if (!suits || !takes_samples) {
    Refuse("sound does not suit ", DescribeInput(port),
           ": that is not one row of float or int16 samples; give features as a .npy file");
  }
  if (long_axes == 0) *last_dynamic = length;
  std::ranges::replace(dims, tools::kDynamicDim, 1);
  return dims;
}

Tensor SamplesAs(DataType type, DimSpan dims, const std::vector<float>& samples) {
  using Int16 = std::numeric_limits<int16_t>;
  OrThrow(CheckDims(type, dims));
  Tensor tensor = Tensor::Zeros(type, dims);
  const ElementWriter<double> writer(type, tensor.mutable_data());
  for (int64_t i = 0; i < std::min<int64_t>(tensor.count(), std::ssize(samples)); ++i) {
    const double sample = samples[i];
    writer.Set(i, IsFloat(type) ? sample
                                : std::clamp<double>(std::nearbyint(sample * -Int16::min()),
                                                     Int16::min(), Int16::max()));
  }
  return tensor;
}

}  // namespace

Feed SoundFeed(const Bytes& file, const std::string& path, const tools::PortFacts& port,
               const InputArguments& arguments) {
  Sound sound = OrThrow(ReadSound(file));
  std::vector<std::string> steps = {absl::StrCat(
      "WAV of ", Counted(std::ssize(sound.samples), "sample"), " at ", sound.sample_rate, " Hz")};
  if (sound.channels > 1) steps.push_back(absl::StrCat(sound.channels, " channels mixed to mono"));
  if (arguments.sample_rate == 0) {
    Note(absl::StrCat(Printable(path), " is used at its own ", sound.sample_rate,
                      " Hz; if the model expects another rate, give it as --sample-rate"));
  } else if (arguments.sample_rate != sound.sample_rate) {
    OrThrow(ResampleSound(sound, arguments.sample_rate));
    steps.push_back(absl::StrCat("resampled to ", sound.sample_rate, " Hz"));
  }

  const int64_t length = std::ssize(sound.samples);
  const Tensor tensor = SamplesAs(port.type.element, SoundShape(port, length), sound.samples);
  if (tensor.count() != length) {
    steps.push_back(
        absl::StrCat(tensor.count() < length ? "cut to its first " : "padded with silence to ",
                     Counted(tensor.count(), "sample")));
  }
  steps.emplace_back(IsFloat(tensor.type()) ? "scaled to -1..1" : "as 16-bit integers");
  return {.shapes = {tensor.dims()},
          .fill =
              [tensor, steps](Session& session, size_t input) {
                session.BindInput(input, tensor.bytes().data(), tensor.bytes().size());
                return steps;
              },
          .bound = tensor};
}

}  // namespace strop::cli
