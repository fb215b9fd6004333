#include "apps/cli/files/picture.h"

#include <stb_image.h>

#include <algorithm>
#include <cstdlib>
#include <limits>

#include "absl/cleanup/cleanup.h"
#include "absl/strings/match.h"

#include "apps/cli/files/orientation.h"

namespace strop::cli {
namespace {

// Above any camera's.
constexpr int64_t kMostPixels = int64_t{1} << 28;
// Deflate packs 1032 bytes into one at best, and a byte holds 8 pixels at most.
constexpr int64_t kMostPixelsPerByte = int64_t{1032} * 8;
constexpr absl::string_view kPngMagic = "\x89PNG\r\n\x1a\n";

absl::string_view PictureFormat(absl::string_view content) {
  // A BMP's 14-byte header ends with the offset of its pixels, whose high byte is never used.
  constexpr size_t kBmpZeroByte = 13;
  if (absl::StartsWith(content, kPngMagic)) return "PNG";
  if (absl::StartsWith(content, "\xff\xd8\xff")) return "JPEG";
  if (absl::StartsWith(content, "BM") && content.size() > kBmpZeroByte &&
      content[kBmpZeroByte] == 0) {
    return "BMP";
  }
  return "";
}

// stb invents the missing pixels of a truncated file, so it reads through this stream, which
// records running out of data.
struct PictureStream {
  absl::string_view rest;
  bool ran_out = false;

  static PictureStream& Of(void* user) { return *static_cast<PictureStream*>(user); }
  static int Read(void* user, char* data, int size) {
    const size_t count = Of(user).rest.copy(data, size);
    Of(user).rest.remove_prefix(count);
    Of(user).ran_out |= count == 0 && size > 0;
    return static_cast<int>(count);
  }
  static void Skip(void* user, int count) {
    Of(user).rest.remove_prefix(std::min<size_t>(count, Of(user).rest.size()));
  }
  static int AtEnd(void* user) { return Of(user).rest.empty() ? 1 : 0; }
};

Tensor Upright(const uint8_t* pixels, Dims dims, int orientation) {
  struct Turn {
    bool flip_rows;
    bool flip_columns;
    bool transpose;
  };
  // By orientation. The flips are of the stored picture.
  constexpr std::array<Turn, 8> kTurns = {{{false, false, false},
                                           {false, true, false},
                                           {true, true, false},
                                           {true, false, false},
                                           {false, false, true},
                                           {true, false, true},
                                           {true, true, true},
                                           {false, true, true}}};
  const Turn& turn = kTurns[orientation - 1];
  Dims strides = DenseStrides(dims);
  for (const int axis : {0, 1}) {
    if (axis == 0 ? turn.flip_rows : turn.flip_columns) {
      pixels += (dims[axis] - 1) * strides[axis];
      strides[axis] = -strides[axis];
    }
  }
  if (turn.transpose) {
    std::swap(dims[0], dims[1]);
    std::swap(strides[0], strides[1]);
  }
  Tensor upright = Tensor::Allocate(DataType::kU8, dims);
  auto* target = upright.mutable_data<uint8_t>();
  for (int64_t row = 0; row < dims[0]; ++row) {
    for (int64_t column = 0; column < dims[1]; ++column) {
      const uint8_t* pixel = pixels + row * strides[0] + column * strides[1];
      for (int64_t channel = 0; channel < dims[2]; ++channel) *target++ = pixel[channel];
    }
  }
  return upright;
}

}  // namespace

bool IsPicture(absl::string_view content) { return !PictureFormat(content).empty(); }

absl::StatusOr<Picture> ReadPicture(const Bytes& file) {
  Picture picture = {.format = std::string(PictureFormat(file.view()))};
  const auto refuse = [&](const auto&... why) {
    return Invalid("the ", picture.format, " file ", why...);
  };
  if (file.size() > std::numeric_limits<int>::max()) return refuse("is too large");
  const auto* const bytes = reinterpret_cast<const uint8_t*>(file.data());
  const int size = static_cast<int>(file.size());

  int width = 0;
  int height = 0;
  int channels = 0;
  if (stbi_info_from_memory(bytes, size, &width, &height, &channels) == 0) {
    return refuse("is truncated, damaged, or of a kind that cannot be decoded");
  }
  // A BMP that is stored top down has a negative height.
  const int64_t pixel_count = std::abs(int64_t{width} * height);
  if (pixel_count == 0 || pixel_count > kMostPixels) {
    return refuse("has ", pixel_count, " pixels; it must have from 1 to ", kMostPixels);
  }
  if (pixel_count > size * kMostPixelsPerByte) return refuse("is truncated");

  const int kept_channels = channels >= STBI_rgb ? STBI_rgb : STBI_grey;
  const stbi_io_callbacks callbacks = {PictureStream::Read, PictureStream::Skip,
                                       PictureStream::AtEnd};
  PictureStream stream = {file.view()};
  uint8_t* const pixels =
      stbi_load_from_callbacks(&callbacks, &stream, &width, &height, &channels, kept_channels);
  const absl::Cleanup release = [pixels] { stbi_image_free(pixels); };
  if (stream.ran_out) return refuse("is truncated");
  if (pixels == nullptr) {
    const char* const reason = stbi_failure_reason();
    return refuse("is truncated or damaged: ", Printable(reason != nullptr ? reason : "no data"));
  }

  if (stbi_is_16_bit_from_memory(bytes, size) != 0) {
    picture.changes.emplace_back("16 bits reduced to 8");
  }
  if (channels == STBI_grey_alpha || channels == STBI_rgb_alpha) {
    picture.changes.emplace_back("alpha ignored");
  }
  const int orientation = picture.format == "JPEG"  ? OrientationOfJpeg(file.view())
                          : picture.format == "PNG" ? OrientationOfPng(file.view())
                                                    : 1;
  if (orientation != 1) {
    picture.changes.push_back(absl::StrCat("turned upright from EXIF orientation ", orientation));
  }
  picture.pixels = Upright(pixels, {height, width, kept_channels}, orientation);
  return picture;
}

}  // namespace strop::cli
