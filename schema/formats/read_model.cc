#include "schema/formats/read_model.h"

#include <algorithm>
#include <array>

#include "absl/strings/ascii.h"
#include "absl/strings/match.h"

#include "schema/formats/onnx/reader.h"
#include "schema/formats/strop/container.h"
#include "schema/formats/strop/reader.h"
#include "schema/formats/tflite/reader.h"

namespace strop {
namespace {

// Bytes that every file of one kind has at one place.
struct FileMark {
  size_t offset;
  absl::string_view bytes;
  absl::string_view kind;

  bool IsIn(absl::string_view file) const {
    return file.size() >= offset && absl::StartsWith(file.substr(offset), bytes);
  }
};

constexpr FileMark kTfliteMark = {4, "TFL3"};
// The upper half of a 64-bit length, then JSON.
constexpr FileMark kSafetensorsMark = {
    4,
    {"\0\0\0\0{\"", 6},
    "a safetensors file, which holds weights but no graph; export the model first"};
// So short that text could have it too.
constexpr FileMark kBmpMark = {0, "BM", "a BMP picture"};

constexpr auto kForeignMarks = std::to_array<FileMark>({
    {0, "version https://git-lfs",
     "a Git LFS pointer; `git lfs pull` fetches the file that it stands for"},
    {0, "\x89HDF\r\n", "an HDF5 file, such as Keras saves; export the model first"},
    {0, "\x93NUMPY", "a NumPy array"},
    {257, "ustar", "a tar archive; unpack it first"},
    {0, "PK\x03\x04",
     "a ZIP archive, such as a PyTorch or Keras file or a MediaPipe task; export the model or "
     "unpack it first"},
    {0, "\x80\x02\x8a\x0a", "a PyTorch checkpoint; export the model first"},
    {4, "ORTM", "in ONNX Runtime's own .ort format; use the .onnx file that it was made from"},
    {4, "ET12", "an ExecuTorch program"},
    {0, "GGUF", "a GGUF file"},
    {0, "\x89PNG", "a PNG picture"},
    {0, "GIF8", "a GIF picture"},
    {8, "WEBP", "a WebP picture"},
    {8, "WAVE", "a WAV sound file"},
    {0, "%PDF", "a PDF document"},
    {0, "\xff\xd8\xff", "a JPEG picture"},
    {0, "\x1f\x8b\x08", "a gzip archive; unpack it first"},
    kSafetensorsMark,
});

std::optional<absl::string_view> KindOfText(absl::string_view file) {
  constexpr size_t kBytesSampled = 1024;
  const absl::string_view start = file.substr(0, kBytesSampled);
  const auto is_binary = [](char c) { return absl::ascii_iscntrl(c) && !absl::ascii_isspace(c); };
  if (std::ranges::any_of(start, is_binary)) return std::nullopt;
  const std::string lower = absl::AsciiStrToLower(start);
  if (absl::StrContains(lower, "<!doctype html") || absl::StrContains(lower, "<html")) {
    return "a web page; download the file itself, not the page that shows it";
  }
  return "text";
}

// ONNX has no mark. Its first field is ir_version or, without one, producer_name or the graph.
bool BeginsLikeOnnx(absl::string_view file) {
  return absl::StrContains("\x08\x12\x3a", file.front()) && !kSafetensorsMark.IsIn(file);
}

}  // namespace

absl::StatusOr<ModelDefinition> ReadModel(const Bytes& file, const ReadOptions& options) {
  const absl::string_view content = file.view();
  if (content.empty()) return Invalid("the file is empty");
  if (HasStropIdentifier(file)) return ReadStrop(file, options);
  if (kTfliteMark.IsIn(content)) return ReadTflite(file, options);

  std::optional<absl::string_view> kind = KindOfText(content);
  if (!kind && BeginsLikeOnnx(content)) return ReadOnnx(file, options);
  if (!kind && kBmpMark.IsIn(content)) kind = kBmpMark.kind;
  for (const FileMark& mark : kForeignMarks) {
    if (mark.IsIn(content)) kind = mark.kind;
  }
  return Invalid("it is not a .tflite, .onnx or .strop model",
                 kind ? absl::StrCat(": it seems to be ", *kind) : "");
}

}  // namespace strop
