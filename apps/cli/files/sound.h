// WAV files.
#pragma once

#include <vector>

#include "schema/support/bytes.h"
#include "schema/support/status.h"

namespace strop::cli {

struct Sound {
  // The mean of the channels, from -1 to 1.
  std::vector<float> samples;
  int sample_rate = 0;
  // In the file.
  int channels = 0;
};

bool IsSound(absl::string_view content);
absl::StatusOr<Sound> ReadSound(const Bytes& file);
absl::Status ResampleSound(Sound& sound, int sample_rate);

}  // namespace strop::cli
