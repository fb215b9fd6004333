#include "apps/common/files/npy.h"

#include <algorithm>
#include <array>
#include <bit>

#include "absl/strings/ascii.h"
#include "absl/strings/match.h"
#include "absl/strings/numbers.h"
#include "absl/strings/str_join.h"
#include "absl/strings/str_split.h"
#include "absl/strings/strip.h"

#include "schema/formats/common/file_kind.h"
#include "schema/os/file.h"

namespace strop::cli {
namespace {

static_assert(std::endian::native == std::endian::little);

constexpr absl::string_view kNpyMagic = "\x93NUMPY";
// The magic, then a major and a minor version. The header's length follows.
constexpr size_t kNpyPrefixBytes = kNpyMagic.size() + 2;
constexpr int kNewestNpyVersion = 3;

// "f4", "i8", "b1".
std::string NpyCode(DataType type) {
  const char* kind = IsFloat(type)                 ? "f"
                     : kSignedTypes.Contains(type) ? "i"
                     : type == DataType::kBool     ? "b"
                                                   : "u";
  return absl::StrCat(kind, SizeOf(type));
}

std::optional<DataType> TypeOfNpyCode(absl::string_view code) {
  for (int number = 0; number < static_cast<int>(DataType::kBF16); ++number) {
    const std::optional<DataType> type = DataTypeFromNumber(number);
    if (type && NpyCode(*type) == code) return type;
  }
  return std::nullopt;
}

// The header is a Python dictionary. This is its text from the value of `key` on, or nothing.
absl::string_view NpyField(absl::string_view header, absl::string_view key) {
  const size_t colon = header.find(':', header.find(key));
  if (colon == absl::string_view::npos) return {};
  return absl::StripLeadingAsciiWhitespace(header.substr(colon + 1));
}

struct NpyHeader {
  DataType type = DataType::kF32;
  bool big_endian = false;
  bool fortran_order = false;
  Dims dims;
};

absl::StatusOr<NpyHeader> ParseNpyHeader(absl::string_view text) {
  absl::Status damaged = Invalid("the .npy header is damaged");
  NpyHeader header;

  absl::string_view code = NpyField(text, "descr");
  if (code.empty()) return damaged;
  if (code[0] == '[') return Invalid("the .npy file holds records, not plain numbers");
  code = code.substr(1, code.find(code[0], 1) - 1);
  if (code == "|O") {
    return Invalid("the .npy file holds pickled Python objects; save one array of numbers");
  }
  header.big_endian = absl::StartsWith(code, ">");
  const std::optional<DataType> type =
      TypeOfNpyCode(code.substr(std::min(code.find_first_not_of("<>|="), code.size())));
  if (!type) {
    constexpr size_t kLongestCode = 16;
    return Invalid("the .npy file holds the type ", Quoted(code.substr(0, kLongestCode)),
                   ", not integers, floats or booleans");
  }
  header.type = *type;

  const absl::string_view order = NpyField(text, "fortran_order");
  header.fortran_order = absl::StartsWith(order, "True");
  if (!header.fortran_order && !absl::StartsWith(order, "False")) return damaged;

  absl::string_view sizes = NpyField(text, "shape");
  if (!absl::ConsumePrefix(&sizes, "(") || !absl::StrContains(sizes, ")")) return damaged;
  // Python 2 wrote an L after each size.
  for (const absl::string_view size : absl::StrSplit(sizes.substr(0, sizes.find(')')),
                                                     absl::ByAnyChar(", L"), absl::SkipEmpty())) {
    if (!absl::SimpleAtoi(size, &header.dims.emplace_back())) return damaged;
  }
  STROP_RETURN_IF_ERROR(CheckDims(header.type, header.dims));
  return header;
}

// The tensor must not be empty.
Tensor FromFortranOrder(const Tensor& stored) {
  const Dims& dims = stored.dims();
  Dims strides = DenseStrides(Dims(dims.rbegin(), dims.rend()));
  std::ranges::reverse(strides);
  Tensor result = Tensor::Allocate(stored.type(), dims);
  const size_t size = SizeOf(stored.type());
  auto* target = result.mutable_data<std::byte>();
  Dims index(dims.size(), 0);
  do {
    target = std::copy_n(stored.bytes().data() + OffsetOf(index, strides) * size, size, target);
  } while (NextIndex(index, dims));
  return result;
}

}  // namespace

bool IsNpy(absl::string_view content) { return absl::StartsWith(content, kNpyMagic); }

absl::StatusOr<NpyArray> ReadNpy(const Bytes& file) {
  const absl::string_view content = file.view();
  if (!IsNpy(content)) return Invalid("it is not a .npy file", WhatFileSeemsToBe(content));
  absl::Status cut_header = Invalid("the .npy file is truncated within its header");
  if (content.size() < kNpyPrefixBytes) return cut_header;
  const int version = static_cast<uint8_t>(content[kNpyMagic.size()]);
  if (version < 1 || version > kNewestNpyVersion) {
    return Invalid("the .npy file has the unknown version ", version);
  }
  const size_t length_bytes = version == 1 ? sizeof(uint16_t) : sizeof(uint32_t);
  const size_t header_start = kNpyPrefixBytes + length_bytes;
  if (content.size() < header_start) return cut_header;
  uint32_t header_bytes = 0;
  std::memcpy(&header_bytes, content.data() + kNpyPrefixBytes, length_bytes);
  if (!file.Contains(header_start, header_bytes)) return cut_header;
  STROP_ASSIGN_OR_RETURN(const NpyHeader header,
                         ParseNpyHeader(content.substr(header_start, header_bytes)));

  const absl::string_view data = content.substr(header_start + header_bytes);
  const size_t element_size = SizeOf(header.type);
  const size_t size = ElementCount(header.dims) * element_size;
  if (data.size() < size) {
    return Invalid("the .npy file is truncated: ", NameOf(header.type), " ", ToString(header.dims),
                   " takes ", size, " bytes, but it has ", data.size());
  }
  NpyArray array = {Tensor::Allocate(header.type, header.dims)};
  char* const bytes = array.tensor.mutable_data<char>();
  std::copy_n(data.data(), size, bytes);
  if (header.type == DataType::kBool) {
    std::transform(bytes, bytes + size, bytes, [](char byte) { return byte != 0; });
  }
  if (header.big_endian) {
    for (size_t i = 0; i < size; i += element_size)
      std::reverse(bytes + i, bytes + i + element_size);
    array.converted_from.emplace_back("big-endian");
  }
  if (header.fortran_order && size > 0) {
    array.tensor = FromFortranOrder(array.tensor);
    array.converted_from.emplace_back("Fortran order");
  }
  return array;
}

absl::Status WriteNpy(const Tensor& tensor, const std::string& path) {
  if (tensor.type() == DataType::kBF16) {
    std::vector<float> widened(ElementCount(tensor.dims()));
    const auto* bits = static_cast<const uint16_t*>(tensor.data());
    std::transform(bits, bits + widened.size(), widened.begin(), BFloat16ToFloat);
    return WriteNpy(Tensor::Of(tensor.dims(), widened), path);
  }
  std::string header =
      absl::StrCat("{'descr': '", SizeOf(tensor.type()) == 1 ? "|" : "<", NpyCode(tensor.type()),
                   "', 'fortran_order': False, 'shape': (", absl::StrJoin(tensor.dims(), ", "),
                   tensor.dims().size() == 1 ? "," : "", "), }");
  // Spaces and a newline bring the data to a multiple of 64 bytes.
  const size_t header_start = kNpyPrefixBytes + sizeof(uint16_t);
  header.resize(AlignUp(header_start + header.size() + 1) - header_start, ' ');
  header.back() = '\n';
  const auto length = std::bit_cast<std::array<char, 2>>(static_cast<uint16_t>(header.size()));
  const std::string version_and_length = {1, 0, length[0], length[1]};
  return WriteFileAtomically(path, [&](ByteSink write) {
    STROP_RETURN_IF_ERROR(write(absl::StrCat(kNpyMagic, version_and_length, header)));
    return write(tensor.bytes().view());
  });
}

}  // namespace strop::cli
