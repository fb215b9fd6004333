#include "schema/formats/read_model.h"

#include "tests/support/testing.h"

namespace strop {
namespace {

using namespace std::string_literals;

absl::Status RefusalOf(const std::string& content) {
  return ReadModel(Bytes::CopyOf(content.data(), content.size())).status();
}

TEST(ReadModel, SaysWhatAForeignFileSeemsToBe) {
  const std::vector<std::pair<std::string, std::string>> files = {
      {"", "empty"},
      {"version https://git-lfs.github.com/spec/v1\noid sha256:00\nsize 1\n", "Git LFS pointer"},
      {"\n\n<!DOCTYPE html>\n<html>", "web page"},
      {"\xef\xbb\xbf<HTML>", "web page"},
      {"PK\3\4\0\0"s, "ZIP"},
      {"\x80\2\x8a\nl\xfc", "PyTorch"},
      {"\x89HDF\r\n\x1a\n", "HDF5"},
      {"\x89PNG\r\n\x1a\n", "PNG"},
      {"\xff\xd8\xff\xe0\0\x10JFIF"s, "JPEG"},
      {"BM6\0\0\0"s, "BMP"},
      {"RIFF\0\1\0\0WAVE"s, "WAV"},
      {"\x93NUMPY\1\0"s, "NumPy"},
      {"\x14\0\0\0ORTM"s, ".ort"},
      {std::string(257, '\0') + "ustar", "tar archive"},
      // These begin as another kind does.
      {"\x08\1\0\0\0\0\0\0{\"weight\""s, "safetensors"},
      {"BMW\r\nCitroën\r\n", "be text"},
      {": a note", "be text"},
      {"\1\2\3", "not a .tflite, .onnx or .strop model"},
  };
  for (const auto& [content, kind] : files) EXPECT_TRUE(FailsWith(RefusalOf(content), kind));
}

TEST(ReadModel, LeavesADamagedModelToItsOwnReader) {
  EXPECT_TRUE(FailsWith(RefusalOf("\x89STROP\r\n"), ".strop file is truncated"));
  for (const std::string& content : {"\x1c\0\0\0TFL3"s, "\x08\7\x12\x09ORTM"s}) {
    const absl::Status status = RefusalOf(content);
    EXPECT_FALSE(status.ok());
    EXPECT_FALSE(FailsWith(status, "not a .tflite, .onnx or .strop model"));
  }
}

}  // namespace
}  // namespace strop
