#include "apps/cli/files/orientation.h"

#include <algorithm>
#include <cstdint>

#include "absl/strings/match.h"
#include "absl/strings/strip.h"

namespace strop::cli {
namespace {

constexpr int kUpright = 1;

// As much of a range as there is.
absl::string_view Clipped(absl::string_view data, uint64_t offset, uint64_t size) {
  if (offset >= data.size()) return {};
  return data.substr(offset, std::min<uint64_t>(size, data.size()));
}

// Zero if the data ends too soon.
uint64_t NumberAt(absl::string_view data, uint64_t offset, size_t size, bool big_endian = true) {
  const absl::string_view bytes = Clipped(data, offset, size);
  if (bytes.size() < size) return 0;
  uint64_t number = 0;
  for (size_t i = 0; i < size; ++i) {
    number = number << 8 | static_cast<uint8_t>(bytes[big_endian ? i : size - 1 - i]);
  }
  return number;
}

// EXIF data is a TIFF header, which points to a counted list of entries. An entry is a tag, a type,
// a count and a value.
int OrientationOfExif(absl::string_view exif) {
  constexpr uint64_t kEntrySize = 12;
  constexpr uint64_t kOrientationTag = 0x0112;
  constexpr uint64_t kShortType = 3;
  constexpr uint64_t kLastOrientation = 8;
  const bool big_endian = absl::StartsWith(exif, "MM");
  if (!big_endian && !absl::StartsWith(exif, "II")) return kUpright;
  const auto short_at = [&](uint64_t offset) { return NumberAt(exif, offset, 2, big_endian); };

  const uint64_t list = NumberAt(exif, 4, 4, big_endian);
  for (uint64_t i = 0; i < short_at(list); ++i) {
    const uint64_t entry = list + 2 + i * kEntrySize;
    if (short_at(entry) != kOrientationTag || short_at(entry + 2) != kShortType) continue;
    const uint64_t value = short_at(entry + 8);
    if (value >= kUpright && value <= kLastOrientation) return static_cast<int>(value);
  }
  return kUpright;
}

}  // namespace

// After the first marker, each segment is 0xff, a marker, a length that counts itself, and data.
int OrientationOfJpeg(absl::string_view file) {
  constexpr uint64_t kPrefix = 0xff;
  constexpr uint64_t kApplication1 = 0xe1;
  constexpr uint64_t kStartOfScan = 0xda;
  for (uint64_t at = 2; at < file.size();) {
    const uint64_t marker = NumberAt(file, at + 1, 1);
    // Decoders pass over padding between segments.
    if (NumberAt(file, at, 1) != kPrefix || marker == kPrefix) {
      ++at;
      continue;
    }
    const uint64_t length = NumberAt(file, at + 2, 2);
    if (marker == kStartOfScan || length < 2) break;
    absl::string_view data = Clipped(file, at + 4, length - 2);
    if (marker == kApplication1 && absl::ConsumePrefix(&data, absl::string_view("Exif\0\0", 6))) {
      return OrientationOfExif(data);
    }
    at += 2 + length;
  }
  return kUpright;
}

// After the signature, each chunk is a length, a name, the data and a checksum.
int OrientationOfPng(absl::string_view file) {
  constexpr uint64_t kField = 4;
  for (uint64_t at = 2 * kField; at < file.size();) {
    const uint64_t length = NumberAt(file, at, kField);
    if (Clipped(file, at + kField, kField) == "eXIf") {
      return OrientationOfExif(Clipped(file, at + 2 * kField, length));
    }
    at += 3 * kField + length;
  }
  return kUpright;
}

}  // namespace strop::cli
