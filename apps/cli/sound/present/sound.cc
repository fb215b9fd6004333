#include "apps/cli/files/sound.h"

#include <samplerate.h>

#include <algorithm>
#include <cmath>
#include <numeric>

#include "apps/cli/sound/present/decoder.h"

namespace strop::cli {

absl::StatusOr<Sound> ReadSound(const Bytes& file) {
  const absl::StatusOr<DecodedWav> wav = DecodeWav(file.view());
  if (!wav.ok()) return wav.status();

  // The decoders read what there is of a truncated file, and say nothing.
  constexpr uint64_t kShortestHeader = 44;
  // A recorder that writes to a pipe cannot know the length, and puts about 2 or 4 GB.
  constexpr uint64_t kLengthNotKnown = 0x7fff0000;
  if (wav->declared_bytes < kLengthNotKnown &&
      kShortestHeader + wav->declared_bytes > file.size()) {
    return Invalid("the WAV file is truncated");
  }
  if (wav->samples.empty()) return Invalid("the WAV file holds no samples");

  Sound sound = {.sample_rate = wav->sample_rate, .channels = wav->channels};
  for (auto frame = wav->samples.begin(); frame != wav->samples.end(); frame += wav->channels) {
    sound.samples.push_back(std::accumulate(frame, frame + wav->channels, 0.0F) /
                            static_cast<float>(wav->channels));
  }
  return sound;
}

absl::Status ResampleSound(Sound& sound, int sample_rate) {
  const double ratio = static_cast<double>(sample_rate) / sound.sample_rate;
  const auto refuse = [&](const char* why) {
    return Invalid("cannot resample from ", sound.sample_rate, " Hz to ", sample_rate,
                   " Hz: ", why);
  };
  if (src_is_valid_ratio(ratio) == 0) return refuse("the rates are too far apart");
  std::vector<float> resampled(
      std::max<int64_t>(1, std::llround(static_cast<double>(sound.samples.size()) * ratio)));
  SRC_DATA job = {.data_in = sound.samples.data(),
                  .data_out = resampled.data(),
                  .input_frames = static_cast<long>(sound.samples.size()),
                  .output_frames = static_cast<long>(resampled.size()),
                  .src_ratio = ratio};
  if (const int error = src_simple(&job, SRC_SINC_BEST_QUALITY, 1)) {
    return refuse(src_strerror(error));
  }
  sound.samples = std::move(resampled);
  sound.sample_rate = sample_rate;
  return absl::OkStatus();
}

}  // namespace strop::cli
