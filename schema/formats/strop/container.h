// The frame of a .strop file: a header, the graph part (a FlatBuffer), then the weights.
#pragma once

#include <cstdint>
#include <string>

#include "schema/support/bytes.h"
#include "schema/support/status.h"

namespace strop {

// Rises only when an older release would misread a file. See docs/format.md.
inline constexpr uint32_t kStropFormatVersion = 1;
// Graphs within graphs. Reading and writing recurse this deep.
inline constexpr int kDeepestStoredSubgraph = 32;
// A FlatBuffer's table takes at least its own offset and one that points to it.
inline constexpr size_t kSmallestStoredTable = 2 * sizeof(uint32_t);
// Tables may share strings and lists, so a small file could ask for copies without end.
inline constexpr uint64_t kMostBytesDecodedPerByte = 64;

// The CRC-32 of zlib and PNG.
uint32_t PartChecksum(absl::string_view part);
// XXH64 with a seed of 0, which keeps up with reading a file.
uint64_t WeightsChecksum(absl::string_view weights);

// True if the file begins as a .strop file does, even if the rest is damaged.
bool HasStropIdentifier(absl::string_view file);

// Everything that comes before the weights: the header, `graph`, and padding.
std::string FrameGraph(absl::string_view graph, uint64_t weights_size);

// The length of what FrameGraph returns.
uint64_t WeightsStart(uint64_t graph_size);

// Where the parts of a file lie.
struct StropFrame {
  absl::string_view graph;
  uint32_t graph_checksum = 0;
  absl::string_view weights;
};

// Checks the identifier, the version and the lengths.
absl::StatusOr<StropFrame> ReadFrame(absl::string_view file);

template <typename... Pieces>
absl::Status DamagedStropFile(const Pieces&... pieces) {
  return Invalid("the .strop file is damaged: ", pieces...);
}

}  // namespace strop
