#include "runtime/conversion/destination.h"

#include "schema/formats/strop/container.h"
#include "schema/os/file.h"
#include "schema/os/path.h"

namespace strop {

absl::Status CheckSparesSource(const LoadRecord& source, const std::string& path, bool compresses) {
  if (!IsSameFile(source.path, path)) return absl::OkStatus();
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
