#include "apps/cli/sound/present/decoder.h"

#include <sndfile.h>

#include <algorithm>
#include <array>

#include "absl/cleanup/cleanup.h"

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

}  // namespace

absl::StatusOr<DecodedWav> DecodeWav(absl::string_view content) {
  SF_VIRTUAL_IO callbacks = {SoundStream::Length, SoundStream::Seek, SoundStream::Read, nullptr,
                             SoundStream::Tell};
  SoundStream stream = {content};
  SF_INFO info = {};
  SNDFILE* const handle = sf_open_virtual(&callbacks, SFM_READ, &info, &stream);
  if (handle == nullptr) {
    return Invalid("the WAV file is truncated or damaged: ", Printable(sf_strerror(nullptr)));
  }
  const absl::Cleanup close = [handle] { sf_close(handle); };

  DecodedWav wav = {.sample_rate = info.samplerate, .channels = info.channels};
  SF_CHUNK_INFO chunk = {.id = "data", .id_size = 4};
  const SF_CHUNK_ITERATOR* const found = sf_get_chunk_iterator(handle, &chunk);
  if (found != nullptr && sf_get_chunk_size(found, &chunk) == SF_ERR_NO_ERROR) {
    wav.declared_bytes = chunk.datalen;
  }
  // An RF64 file has the length in this chunk, after that of the whole.
  std::array<uint64_t, 2> lengths = {};
  chunk = {.id = "ds64", .id_size = 4, .datalen = sizeof lengths, .data = lengths.data()};
  const SF_CHUNK_ITERATOR* const wide = sf_get_chunk_iterator(handle, &chunk);
  if (wide != nullptr && sf_get_chunk_data(wide, &chunk) == SF_ERR_NO_ERROR) {
    wav.declared_bytes = lengths[1];
  }
  std::vector<float> frames(size_t{kWavFramesAtOnce} * info.channels);
  while (const sf_count_t count = sf_readf_float(handle, frames.data(), kWavFramesAtOnce)) {
    wav.samples.insert(wav.samples.end(), frames.begin(), frames.begin() + count * info.channels);
  }
  return wav;
}

}  // namespace strop::cli
