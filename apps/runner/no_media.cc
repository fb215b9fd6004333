// strop-run has no decoders, so it takes every file that is not .npy for a picture and refuses it.
#include "apps/cli/files/picture.h"
#include "apps/cli/files/sound.h"
#include "apps/common/console.h"
#include "apps/common/inputs/feed.h"

namespace strop::cli {
namespace {

[[noreturn]] void RefuseMedia() {
  Refuse("this is not a .npy file, and strop-run reads no other kind");
}

}  // namespace

bool IsPicture(absl::string_view content) { return !content.empty(); }
bool IsSound(absl::string_view /*content*/) { return false; }

Feed PictureFeed(const Bytes& /*file*/, const tools::PortFacts& /*port*/,
                 const InputArguments& /*arguments*/) {
  RefuseMedia();
}

Feed SoundFeed(const Bytes& /*file*/, const std::string& /*path*/, const tools::PortFacts& /*port*/,
               const InputArguments& /*arguments*/) {
  RefuseMedia();
}

}  // namespace strop::cli
