// For a build without the libraries for sound.
#include "apps/cli/files/sound.h"

namespace strop::cli {
namespace {

absl::Status RefuseSound() {
  return Invalid(
      "this is a WAV file, and this strop was built with STROP_SOUND=OFF; give the samples as a "
      ".npy file");
}

}  // namespace

absl::StatusOr<Sound> ReadSound(const Bytes& /*file*/) { return RefuseSound(); }
absl::Status ResampleSound(Sound& /*sound*/, int /*sample_rate*/) { return RefuseSound(); }

}  // namespace strop::cli
