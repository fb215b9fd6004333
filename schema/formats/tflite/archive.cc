#include "schema/formats/tflite/archive.h"

#include <zip.h>

#include <algorithm>
#include <array>
#include <utility>

#include "absl/strings/match.h"

namespace strop::tflite {
namespace {

// Far above the largest label lists; a small compressed member could otherwise fill the memory.
constexpr size_t kLargestMember = size_t{16} << 20;
constexpr size_t kReadChunk = 4096;

// An archive ends in a record with this mark, and a comment. Looking for that takes far less time
// than the first call into libzip.
bool MayEndInArchive(absl::string_view file) {
  constexpr size_t kLongestEnding = 22 + 0xFFFF;
  file.remove_prefix(file.size() - std::min(file.size(), kLongestEnding));
  return absl::StrContains(file, "PK\5\6");
}

}  // namespace

Archive::Archive(Bytes file) : file_(std::move(file)), zip_(nullptr, zip_discard) {
  if (!MayEndInArchive(file_.view())) return;
  zip_source_t* source = zip_source_buffer_create(file_.data(), file_.size(), 0, nullptr);
  if (source == nullptr) return;
  zip_.reset(zip_open_from_source(source, ZIP_RDONLY, nullptr));
  if (zip_ == nullptr) zip_source_free(source);
}

std::vector<std::string> Archive::Names() const {
  std::vector<std::string> names;
  const int64_t count = zip_ == nullptr ? 0 : zip_get_num_entries(zip_.get(), 0);
  for (int64_t i = 0; i < count; ++i) {
    if (const char* name = zip_get_name(zip_.get(), i, 0)) names.emplace_back(name);
  }
  return names;
}

absl::StatusOr<std::string> Archive::Read(const std::string& name) const {
  const auto failure = [&](absl::string_view cause) {
    return Invalid("the attached file ", Quoted(name), " cannot be read: ", cause);
  };
  if (zip_ == nullptr) return failure("the model does not end in a whole ZIP archive");
  const std::unique_ptr<zip_file_t, int (*)(zip_file_t*)> member(
      zip_fopen(zip_.get(), name.c_str(), 0), zip_fclose);
  if (member == nullptr) return failure(zip_strerror(zip_.get()));

  // The checksum is compared by the read that meets the end.
  std::string contents;
  std::array<char, kReadChunk> chunk;
  while (contents.size() <= kLargestMember) {
    const int64_t size = zip_fread(member.get(), chunk.data(), chunk.size());
    if (size < 0) return failure(zip_file_strerror(member.get()));
    if (size == 0) return contents;
    contents.append(chunk.data(), size);
  }
  return failure(absl::StrCat("it has more than ", kLargestMember, " bytes"));
}

}  // namespace strop::tflite
