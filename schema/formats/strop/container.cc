#include "schema/formats/strop/container.h"

// xxHash is used header-only, so that the run-only library needs no other library.
#define XXH_INLINE_ALL
#define XXH_NO_XXH3
#include <xxhash.h>

#include <array>
#include <bit>
#include <cstring>

#include "absl/strings/match.h"

namespace strop {
namespace {

// The first byte is not text, and a transfer that converts line ends changes the last two.
constexpr absl::string_view kStropIdentifier = "\x89STROP\r\n";
constexpr absl::string_view kStropIdentifierStem = "\x89STROP";

// Every format version keeps the identifier and the version at these offsets.
struct StropHeader {
  std::array<char, kStropIdentifier.size()> identifier;
  uint32_t version;
  uint32_t graph_checksum;
  uint64_t graph_size;
  uint64_t file_size;
};
static_assert(sizeof(StropHeader) == 32 && std::endian::native == std::endian::little);

}  // namespace

uint64_t WeightsChecksum(absl::string_view weights) {
  return XXH64(weights.data(), weights.size(), 0);
}

bool HasStropIdentifier(absl::string_view file) {
  return absl::StartsWith(file, kStropIdentifierStem);
}

uint64_t WeightsStart(uint64_t graph_size) { return AlignUp(sizeof(StropHeader) + graph_size); }

std::string FrameGraph(absl::string_view graph, uint64_t weights_size) {
  const size_t weights_start = WeightsStart(graph.size());
  StropHeader header{.version = kStropFormatVersion,
                     .graph_checksum = PartChecksum(graph),
                     .graph_size = graph.size(),
                     .file_size = weights_start + weights_size};
  kStropIdentifier.copy(header.identifier.data(), header.identifier.size());
  std::string front =
      absl::StrCat(absl::string_view(reinterpret_cast<const char*>(&header), sizeof header), graph);
  front.resize(weights_start);
  return front;
}

absl::StatusOr<StropFrame> ReadFrame(absl::string_view file) {
  if (!HasStropIdentifier(file)) return Invalid("it is not a .strop file");
  StropHeader header{};
  if (file.size() < sizeof header) {
    return Invalid("the .strop file is truncated: it ends inside its header");
  }
  if (!absl::StartsWith(file, kStropIdentifier)) {
    return DamagedStropFile("its line ends were converted, as if it were text");
  }
  std::memcpy(&header, file.data(), sizeof header);
  if (header.version == 0) return DamagedStropFile("its format version is 0");
  if (header.version > kStropFormatVersion) {
    return Unsupported("the .strop file has format version ", header.version,
                       ", and this release reads up to version ", kStropFormatVersion,
                       "; update Strop, or convert the original model again");
  }
  if (file.size() < header.file_size) {
    return Invalid("the .strop file is truncated: it has ", file.size(), " of its ",
                   header.file_size, " bytes");
  }
  if (file.size() > header.file_size) {
    return DamagedStropFile("it has ", file.size(), " bytes, but was written with ",
                            header.file_size);
  }
  if (header.graph_size > file.size() || WeightsStart(header.graph_size) > file.size()) {
    return DamagedStropFile("its graph reaches past its end");
  }
  return StropFrame{file.substr(sizeof header, header.graph_size), header.graph_checksum,
                    file.substr(WeightsStart(header.graph_size))};
}

}  // namespace strop
