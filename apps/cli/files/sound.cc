#include "apps/cli/files/sound.h"

#include <samplerate.h>
#include <sndfile.h>

#include <algorithm>
#include <cmath>
#include <numeric>

#include "absl/cleanup/cleanup.h"
#include "absl/strings/match.h"

namespace strop::cli {
namespace {

// A file in memory, for libsndfile.
struct SoundStream {
  absl::string_view content;
  sf_count_t position = 0;

  static SoundStream& Of(void* user) { return *static_cast<SoundStream*>(user); }
  static sf_count_t Length(void* user) { return std::ssize(Of(user).content); }
  static sf_count_t Tell(void* user) { return Of(user).position; }
  static sf_count_t Seek(sf_count_t offset, int whence, void* user) {
    const sf_count_t size = Length(user);
    const sf_count_t origin = whence == SEEK_SET ? 0 : whence == SEEK_CUR ? Tell(user) : size;
    return Of(user).position = origin + std::clamp(offset, -origin, size - origin);
  }
  static sf_count_t Read(void* data, sf_count_t size, void* user) {
    const auto count =
        static_cast<sf_count_t>(Of(user).content.copy(static_cast<char*>(data), size, Tell(user)));
    Of(user).position += count;
    return count;
  }
};

// libsndfile reads what there is of a truncated file, and says nothing.
bool IsSoundTruncated(SNDFILE* file, size_t file_size) {
  constexpr size_t kShortestHeader = 44;
  // A recorder that writes to a pipe cannot know the length, and puts about 2 or 4 GB.
  constexpr unsigned kLengthNotKnown = 0x7fff0000;
  SF_CHUNK_INFO chunk = {.id = "data", .id_size = 4};
  const SF_CHUNK_ITERATOR* const found = sf_get_chunk_iterator(file, &chunk);
  return found != nullptr && sf_get_chunk_size(found, &chunk) == SF_ERR_NO_ERROR &&
         chunk.datalen < kLengthNotKnown && kShortestHeader + chunk.datalen > file_size;
}

}  // namespace

bool IsSound(absl::string_view content) {
  // After a tag and a length.
  constexpr size_t kFormOffset = 8;
  return content.size() > kFormOffset && absl::StartsWith(content.substr(kFormOffset), "WAVE");
}

absl::StatusOr<Sound> ReadSound(const Bytes& file) {
  SF_VIRTUAL_IO callbacks = {SoundStream::Length, SoundStream::Seek, SoundStream::Read, nullptr,
                             SoundStream::Tell};
  SoundStream stream = {file.view()};
  SF_INFO info = {};
  SNDFILE* const handle = sf_open_virtual(&callbacks, SFM_READ, &info, &stream);
  if (handle == nullptr) {
    return Invalid("the WAV file is truncated or damaged: ", Printable(sf_strerror(nullptr)));
  }
  const absl::Cleanup close = [handle] { sf_close(handle); };
  if (IsSoundTruncated(handle, file.size())) return Invalid("the WAV file is truncated");

  // In pieces, so that the header's count of frames is never trusted.
  constexpr sf_count_t kFramesAtOnce = 1024;
  Sound sound = {.sample_rate = info.samplerate, .channels = info.channels};
  std::vector<float> frames(kFramesAtOnce * info.channels);
  while (const sf_count_t count = sf_readf_float(handle, frames.data(), kFramesAtOnce)) {
    for (sf_count_t i = 0; i < count; ++i) {
      const float* const frame = &frames[i * info.channels];
      sound.samples.push_back(std::accumulate(frame, frame + info.channels, 0.0F) /
                              static_cast<float>(info.channels));
    }
  }
  if (sound.samples.empty()) return Invalid("the WAV file holds no samples");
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
                  .input_frames = std::ssize(sound.samples),
                  .output_frames = std::ssize(resampled),
                  .src_ratio = ratio};
  if (const int error = src_simple(&job, SRC_SINC_BEST_QUALITY, 1)) {
    return refuse(src_strerror(error));
  }
  sound.samples = std::move(resampled);
  sound.sample_rate = sample_rate;
  return absl::OkStatus();
}

}  // namespace strop::cli
