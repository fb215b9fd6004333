#include "runtime/conversion/destination.h"

#include <filesystem>

#include "schema/formats/strop/container.h"
#include "schema/os/file.h"

namespace strop {

absl::Status CheckSparesSource(const LoadRecord& source, const std::string& path, bool compresses) {
  if (std::error_code absent; !std::filesystem::equivalent(source.path, path, absent)) {
    return absl::OkStatus();
  }
  STROP_ASSIGN_OR_RETURN(const Bytes file, MapFile(path));
  if (!compresses && HasStropIdentifier(file.view())) return absl::OkStatus();
  return Invalid(Printable(path), ": the output would replace the model itself");
}

absl::Status CheckCanWrite(const std::string& path) {
  const absl::Status status =
      WriteFileAtomically(path, [](ByteSink /*sink*/) { return absl::CancelledError(); });
  return absl::IsCancelled(status) ? absl::OkStatus() : status;
}

}  // namespace strop
