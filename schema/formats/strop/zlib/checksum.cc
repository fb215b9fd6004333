// The CRC-32 from zlib. It is not in container.cc, as the run-only library has its own.
#include <zlib.h>

#include "schema/formats/strop/container.h"

namespace strop {

uint32_t PartChecksum(absl::string_view part) {
  return crc32_z(0, reinterpret_cast<const Bytef*>(part.data()), part.size());
}

}  // namespace strop
