#include "schema/formats/common/file_kind.h"

#include <algorithm>
#include <array>

#include "absl/strings/ascii.h"
#include "absl/strings/match.h"
#include "absl/strings/strip.h"

#include "schema/formats/common/labels.h"

namespace strop {
namespace {

constexpr size_t kBytesSampled = 1024;

// A magic number: bytes that every file of one kind has at one offset.
struct FileMark {
  size_t offset;
  absl::string_view bytes;
  absl::string_view kind;

  bool IsIn(absl::string_view file) const {
    return file.size() >= offset && absl::StartsWith(file.substr(offset), bytes);
  }
};

// The upper half of a 64-bit length, then JSON.
constexpr FileMark kSafetensorsMark = {
    4,
    {"\0\0\0\0{\"", 6},
    "a safetensors file, which holds weights but no graph; export the model first"};
constexpr FileMark kZipMark = {0, "PK\x03\x04",
                               "a ZIP archive, such as a PyTorch or Keras file or a MediaPipe "
                               "task; export the model or unpack it first"};

// The first that fits counts.
constexpr auto kFileMarks = std::to_array<FileMark>({
    kSafetensorsMark,
    {257, "ustar", "a tar archive; unpack it first"},
    kZipMark,
    {0, "\x1f\x8b\x08", "a gzip archive; unpack it first"},
    {0, "\xfd\x37zXZ", "an xz archive; unpack it first"},
    {4, "1AY&SY", "a bzip2 archive; unpack it first"},
    {0, "\x28\xb5\x2f\xfd", "a Zstandard archive; unpack it first"},
    {0, "7z\xbc\xaf", "a 7-Zip archive; unpack it first"},
    {0, "\x89STROP", "a .strop model"},
    {4, "TFL3", "a .tflite model"},
    {4, "ORTM", "in ONNX Runtime's own .ort format; use the .onnx file that it was made from"},
    {4, "ET12", "an ExecuTorch program"},
    {0, "GGUF", "a GGUF file"},
    {0, "\x89HDF\r\n", "an HDF5 file, such as Keras saves; export the model first"},
    {0, "\x80\x02\x8a\x0a", "a PyTorch checkpoint; export the model first"},
    {0, "\x80\x04\x95", "a Python pickle"},
    {0, "\x80\x05\x95", "a Python pickle"},
    {0, "\x80\x02\x63", "a Python pickle"},
    {0, "\x80\x03\x63", "a Python pickle"},
    {0, "\x93NUMPY", "a NumPy array"},
    {0, "\x89PNG", "a PNG picture"},
    {0, "\xff\xd8\xff", "a JPEG picture"},
    {0, "GIF8", "a GIF picture"},
    {8, "WEBP", "a WebP picture"},
    {0, {"II*\0", 4}, "a TIFF picture"},
    {0, {"MM\0*", 4}, "a TIFF picture"},
    {4, "ftyphei", "a HEIC picture"},
    {4, "ftypavif", "an AVIF picture"},
    {4, "ftyp", "an MP4 video or M4A sound file"},
    {8, "WAVE", "a WAV sound file"},
    {8, "AIF", "an AIFF sound file"},
    {0, "fLaC", "a FLAC sound file"},
    {0, "OggS", "an Ogg sound file"},
    {0, "ID3", "an MP3 sound file"},
    {0, "\xff\xfb", "an MP3 sound file"},
    {0, "\xff\xf3", "an MP3 sound file"},
    {0, "\xff\xe3", "an MP3 sound file"},
    {0, "\xff\xfe", "UTF-16 text"},
    {0, "\xfe\xff", "UTF-16 text"},
    {0, "BM", "a BMP picture"},
});

// A ZIP archive whose first member is an array.
bool IsNpz(absl::string_view file) {
  constexpr size_t kNameLengthOffset = 26;
  constexpr size_t kNameOffset = 30;
  if (!kZipMark.IsIn(file) || file.size() < kNameOffset) return false;
  return absl::EndsWith(file.substr(kNameOffset, static_cast<uint8_t>(file[kNameLengthOffset])),
                        ".npy");
}

// Version 1, then a length and a nested message where ONNX would have a producer's name.
bool IsSavedModel(absl::string_view file) {
  if (!absl::ConsumePrefix(&file, "\x08\x01\x12")) return false;
  // Only the last byte of a length is below 128.
  const size_t last = std::ranges::find_if(file, absl::ascii_isascii) - file.begin();
  return last + 1 < file.size() && file[last + 1] == '\x0a';
}

absl::string_view KindOfFailedDownload(absl::string_view file) {
  if (!IsText(file)) return "";
  const std::string start = absl::AsciiStrToLower(
      absl::StripLeadingAsciiWhitespace(WithoutByteOrderMark(file.substr(0, kBytesSampled))));
  if (absl::StartsWith(start, "version https://git-lfs")) {
    return "a Git LFS pointer; `git lfs pull` fetches the file that it stands for";
  }
  if (absl::StartsWith(start, "<") &&
      (absl::StrContains(start, "<!doctype html") || absl::StrContains(start, "<html"))) {
    return "a web page; download the file itself, not the page that shows it";
  }
  return "";
}

absl::string_view KindOfFile(absl::string_view file) {
  if (const absl::string_view kind = KindOfFailedDownload(file); !kind.empty()) return kind;
  if (absl::StartsWith(file, "%PDF")) return "a PDF document";
  // Checked before the magic numbers, as some are so short that text could have them too.
  if (IsText(file)) return "text";
  if (IsSavedModel(file)) return "a TensorFlow SavedModel; convert it to .tflite or .onnx first";
  if (IsNpz(file)) return "a NumPy .npz archive; unzip it, and give the .npy files inside";
  const auto* const mark =
      std::ranges::find_if(kFileMarks, [&](const FileMark& each) { return each.IsIn(file); });
  return mark != kFileMarks.end() ? mark->kind : "";
}

}  // namespace

std::string WhatFileSeemsToBe(absl::string_view file) {
  if (file.empty()) return ": it is empty";
  const absl::string_view kind = KindOfFile(file);
  return kind.empty() ? "" : absl::StrCat(": it seems to be ", kind);
}

absl::Status CheckNotFailedDownload(absl::string_view file) {
  const absl::string_view kind = KindOfFailedDownload(file);
  return kind.empty() ? absl::OkStatus() : Invalid("it seems to be ", kind);
}

bool IsText(absl::string_view file) {
  return std::ranges::none_of(file.substr(0, kBytesSampled), [](char c) {
    return absl::ascii_iscntrl(c) && !absl::ascii_isspace(c);
  });
}

bool BeginsLikeOnnx(absl::string_view file) {
  // The tags of ir_version and, for a file without one, of producer_name and the graph.
  return file.find_first_of("\x08\x12\x3a") == 0 && !IsText(file) && !kSafetensorsMark.IsIn(file) &&
         !IsSavedModel(file);
}

}  // namespace strop
