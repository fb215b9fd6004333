#include "apps/cli/files/sound.h"

#include "absl/strings/match.h"

namespace strop::cli {

bool IsSound(absl::string_view content) {
  // After a tag and a length.
  constexpr size_t kFormOffset = 8;
  return content.size() > kFormOffset && absl::StartsWith(content.substr(kFormOffset), "WAVE");
}

}  // namespace strop::cli
