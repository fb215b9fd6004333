#include "apps/cli/sound/present/decoder.h"

// Only its WAV decoder is compiled, and that scales samples as libsndfile does.
#define MINIAUDIO_IMPLEMENTATION
#define MA_API static
#define MA_DR_WAV_LIBSNDFILE_COMPAT
#define MA_DR_WAV_MAX_SAMPLE_RATE INT32_MAX
#define MA_NO_DEVICE_IO
#define MA_NO_ENCODING
#define MA_NO_ENGINE
#define MA_NO_FLAC
#define MA_NO_GENERATION
#define MA_NO_MP3
#define MA_NO_NODE_GRAPH
#define MA_NO_RESOURCE_MANAGER
#define MA_NO_THREADING
#include <miniaudio.h>

#include "absl/cleanup/cleanup.h"

namespace strop::cli {

absl::StatusOr<DecodedWav> DecodeWav(absl::string_view content) {
  ma_dr_wav decoder;
  if (ma_dr_wav_init_memory(&decoder, content.data(), content.size(), nullptr) == MA_FALSE) {
    return Invalid("the WAV file is truncated or damaged, or its encoding is not read");
  }
  const absl::Cleanup close = [&decoder] { ma_dr_wav_uninit(&decoder); };
  // It would give silence for these.
  if (decoder.translatedFormatTag == MA_DR_WAVE_FORMAT_IEEE_FLOAT && decoder.bitsPerSample != 32 &&
      decoder.bitsPerSample != 64) {
    return Invalid("the WAV file has floats of ", decoder.bitsPerSample, " bits, not of 32 or 64");
  }

  DecodedWav wav = {.sample_rate = static_cast<int>(decoder.sampleRate),
                    .channels = decoder.channels,
                    .declared_bytes = decoder.dataChunkDataSize};
  std::vector<float> frames(size_t{kWavFramesAtOnce} * wav.channels);
  while (const auto count = static_cast<int>(
             ma_dr_wav_read_pcm_frames_f32(&decoder, kWavFramesAtOnce, frames.data()))) {
    wav.samples.insert(wav.samples.end(), frames.begin(), frames.begin() + count * wav.channels);
  }
  return wav;
}

}  // namespace strop::cli
