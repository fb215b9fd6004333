// The checks of a .strop file that every library makes, whatever it goes on to read.
#pragma once

#include "schema/formats/strop/plans_generated.h"
#include "schema/formats/strop/strop_generated.h"
#include "schema/support/status.h"

namespace strop {

// Each checks the checksum and then the FlatBuffer's structure. `part` starts at a multiple of 8.
absl::StatusOr<const stored::Model*> VerifyGraphPart(absl::string_view part, uint32_t checksum);
// The same for a reader that needs no nodes. It may read only the metadata, the blobs, where the
// plans are, and each signature's name, aliases and ports.
absl::StatusOr<const stored::Model*> VerifyGraphOutline(absl::string_view part, uint32_t checksum);
absl::StatusOr<const stored::Plans*> VerifyPlansPart(absl::string_view part, uint32_t checksum);

// Checks its type and that it lies among the `weights`, and if asked its checksum.
absl::StatusOr<absl::string_view> BytesOfBlob(const stored::Blob& blob, size_t number,
                                              absl::string_view weights, bool verifies);

}  // namespace strop
