// What decodes a WAV file: the system's libsndfile, or else miniaudio.
#pragma once

#include <cstdint>
#include <vector>

#include "absl/strings/string_view.h"

#include "schema/support/status.h"

namespace strop::cli {

struct DecodedWav {
  // Those that are there, frame by frame, from -1 to 1.
  std::vector<float> samples;
  int sample_rate = 0;
  int channels = 0;
  // The length that the header gives them.
  uint64_t declared_bytes = 0;
};

// Decoders read in pieces, so that the header's count of frames is never trusted.
inline constexpr int kWavFramesAtOnce = 1024;

absl::StatusOr<DecodedWav> DecodeWav(absl::string_view content);

}  // namespace strop::cli
