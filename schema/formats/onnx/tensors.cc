#include "schema/formats/onnx/tensors.h"

#include <array>
#include <climits>
#include <cstring>

#include "absl/strings/numbers.h"
#include "absl/strings/str_join.h"

#include "schema/formats/common/file_kind.h"
#include "schema/os/file.h"
#include "schema/os/side_file.h"

namespace strop::onnx {
namespace {

// By ONNX's numbers.
constexpr std::array<absl::string_view, 27> kElementTypeNames = {
    "undefined",      "float32",  "uint8",        "int8",           "uint16",
    "int16",          "int32",    "int64",        "string",         "bool",
    "float16",        "float64",  "uint32",       "uint64",         "complex64",
    "complex128",     "bfloat16", "float8e4m3fn", "float8e4m3fnuz", "float8e5m2",
    "float8e5m2fnuz", "uint4",    "int4",         "float4e2m1",     "float8e8m0",
    "uint2",          "int2"};

enum NarrowType : uint8_t { kUint4 = 21, kInt4 = 22, kUint2 = 25, kInt2 = 26 };

// A few bytes of file can describe any size. This is as much as a model file could hold densely.
constexpr int64_t kLargestSparseBytes = int64_t{1} << 31;

// Narrow integers are stored one to an entry, and 16-bit floats as their bits.
Bytes Narrowed(const std::vector<int64_t>& entries, DataType type) {
  const size_t width = SizeOf(type);
  const std::shared_ptr<std::byte> bytes = AllocateAligned(entries.size() * width);
  for (size_t i = 0; i < entries.size(); ++i) {
    std::memcpy(bytes.get() + i * width, &entries[i], width);
  }
  return {bytes, entries.size() * width};
}

// Reading any byte but 0 or 1 as a bool is undefined.
Constant WithCleanBools(const Constant& stored) {
  return Constant::Derived(DataType::kBool, stored.dims(), {stored},
                           [](absl::Span<const Tensor> sources, Tensor& result) {
                             const auto* bytes = sources[0].data<uint8_t>();
                             std::transform(bytes, bytes + result.count(),
                                            result.mutable_data<bool>(),
                                            [](uint8_t byte) { return byte != 0; });
                           });
}

// Indices are either row-major positions, or one row of coordinates per value.
absl::StatusOr<std::vector<int64_t>> SparsePositions(const Tensor& indices, int64_t count,
                                                     DimSpan dims) {
  const bool linear = indices.dims() == Dims{count};
  if (!IsInteger(indices.type()) || (!linear && indices.dims() != Dims{count, std::ssize(dims)})) {
    return Invalid(NameOf(indices.type()), " indices of shape ", ToString(indices.dims()),
                   " do not suit ", count, " sparse values in the shape ", ToString(dims));
  }
  const Dims sizes = linear ? Dims{ElementCount(dims)} : Dims(dims.begin(), dims.end());
  const ElementReader<int64_t> read = indices.Read<int64_t>();
  std::vector<int64_t> positions(count);
  int64_t next = 0;
  for (int64_t& position : positions) {
    for (const int64_t size : sizes) {
      const int64_t index = read[next++];
      if (index < 0 || index >= size) {
        return Invalid("the sparse index ", index, " is outside the shape ", ToString(dims));
      }
      position = position * size + index;
    }
  }
  return positions;
}

}  // namespace

absl::StatusOr<DataType> ElementType(int64_t number) {
  if (const std::optional<DataType> type = DataTypeFromNumber(number)) return *type;
  if (number == 0) return Invalid("the element type is missing");
  if (number < 0 || number >= std::ssize(kElementTypeNames)) {
    return Unsupported("the element type number ", number, " is not supported");
  }
  return Unsupported("the element type ", kElementTypeNames[number], " is not supported");
}

int NarrowBits(int64_t number) {
  if (number == kUint4 || number == kInt4) return 4;
  return number == kUint2 || number == kInt2 ? 2 : 0;
}

absl::StatusOr<DataType> StoredType(int64_t number) {
  if (NarrowBits(number) == 0) return ElementType(number);
  return number == kInt4 || number == kInt2 ? DataType::kI8 : DataType::kU8;
}

Constant Unpacked(const Constant& packed, DataType type, int bits, int64_t rows, int64_t columns) {
  const auto unpack = [=](absl::Span<const Tensor> sources, Tensor& result) {
    const int sign = type == DataType::kI8 ? 1 << (bits - 1) : 0;
    const int64_t row_bytes = CeilDivide(columns * bits, int64_t{CHAR_BIT});
    auto* next = result.mutable_data<uint8_t>();
    for (int64_t row = 0; row < rows; ++row) {
      const uint8_t* bytes = sources[0].data<uint8_t>() + row * row_bytes;
      for (int64_t bit = 0; bit < columns * bits; bit += bits) {
        const int number = (bytes[bit / CHAR_BIT] >> (bit % CHAR_BIT)) & ((1 << bits) - 1);
        *next++ = static_cast<uint8_t>((number ^ sign) - sign);
      }
    }
  };
  return Constant::Derived(type, {rows, columns}, {packed}, unpack);
}

absl::StatusOr<Constant> TensorReader::Read(const TensorProto& tensor) {
  STROP_ASSIGN_OR_RETURN(const DataType type, StoredType(tensor.data_type));
  STROP_RETURN_IF_ERROR(CheckDims(type, tensor.dims));
  const int64_t count = ElementCount(tensor.dims);
  if (const int bits = NarrowBits(tensor.data_type)) {
    const int64_t size = CeilDivide(count * bits, int64_t{CHAR_BIT});
    STROP_ASSIGN_OR_RETURN(Bytes bytes, Content(tensor, DataType::kU8, size));
    STROP_ASSIGN_OR_RETURN(const Constant packed,
                           Constant::FromFile(DataType::kU8, {size}, std::move(bytes)));
    return Unpacked(packed, type, bits, 1, count).Reshaped(tensor.dims);
  }
  STROP_ASSIGN_OR_RETURN(Bytes content, Content(tensor, type, count));
  STROP_ASSIGN_OR_RETURN(Constant stored,
                         Constant::FromFile(type, tensor.dims, std::move(content)));
  return type == DataType::kBool ? WithCleanBools(stored) : stored;
}

absl::StatusOr<Constant> TensorReader::Read(const SparseTensorProto& tensor) {
  STROP_ASSIGN_OR_RETURN(const Constant values, Read(tensor.values));
  STROP_RETURN_IF_ERROR(CheckDims(values.type(), tensor.dims));
  const size_t width = SizeOf(values.type());
  if (ElementCount(tensor.dims) * static_cast<int64_t>(width) > kLargestSparseBytes) {
    return Unsupported("a sparse tensor of shape ", ToString(tensor.dims), " is past the limit of ",
                       kLargestSparseBytes >> 30, " GiB");
  }
  std::vector<int64_t> positions;
  if (values.count() > 0) {
    STROP_ASSIGN_OR_RETURN(const Constant indices, Read(tensor.indices));
    STROP_ASSIGN_OR_RETURN(positions, SparsePositions(indices.Load(), values.count(), tensor.dims));
  }
  return Constant::Derived(
      values.type(), tensor.dims, {values},
      [positions = std::move(positions), width](absl::Span<const Tensor> sources, Tensor& result) {
        auto* dense = result.mutable_data<std::byte>();
        std::memset(dense, 0, result.bytes().size());
        for (size_t i = 0; i < positions.size(); ++i) {
          std::memcpy(dense + positions[i] * width, sources[0].data<std::byte>() + i * width,
                      width);
        }
      });
}

absl::StatusOr<Bytes> TensorReader::Content(const TensorProto& tensor, DataType type,
                                            int64_t count) {
  if (tensor.is_external) {
    absl::StatusOr<Bytes> content = ExternalContent(tensor.external_data, count * SizeOf(type));
    return content.ok() ? content : WithContext(content.status(), "external data");
  }
  if (tensor.raw_data && !tensor.raw_data->empty()) return Joined({*tensor.raw_data});
  if (type == DataType::kF32) return Joined(tensor.float_data);
  if (type == DataType::kF64) return Joined(tensor.double_data);
  return Narrowed(tensor.integer_data, type);
}

Bytes TensorReader::Joined(absl::Span<const absl::string_view> runs) const {
  if (runs.size() == 1) return file_.SliceAt(runs[0].data(), runs[0].size());
  const std::string joined = absl::StrJoin(runs, "");
  return Bytes::CopyOf(joined.data(), joined.size());
}

absl::StatusOr<Bytes> TensorReader::ExternalContent(const KeyValues& entries, uint64_t needed) {
  absl::string_view location;
  uint64_t offset = 0;
  uint64_t length = needed;
  for (const auto& [key, value] : entries) {
    if (key == "location") location = value;
    uint64_t* number = key == "offset" ? &offset : key == "length" ? &length : nullptr;
    if (number != nullptr && !absl::SimpleAtoi(value, number)) {
      return Invalid("the ", key, " ", Quoted(value), " is not a count of bytes");
    }
  }
  STROP_ASSIGN_OR_RETURN(const Bytes file, SideFile(location));
  if (!file.Contains(offset, length)) {
    return Invalid(Quoted(location), " is truncated: it has ", file.size(),
                   " bytes, and the tensor needs ", length, " from offset ", offset);
  }
  return file.Slice(offset, length);
}

absl::StatusOr<Bytes> TensorReader::SideFile(absl::string_view location) {
  if (!folder_) {
    return Invalid("a model loaded from memory has no folder in which to find ", Quoted(location));
  }
  STROP_ASSIGN_OR_RETURN(const std::string path, FindSideFile(*folder_, location));
  if (const auto mapped = side_files_.find(path); mapped != side_files_.end())
    return mapped->second;
  STROP_ASSIGN_OR_RETURN(Bytes file,
                         ShouldCopy(path, copies_files_) ? ReadWholeFile(path) : MapFile(path));
  STROP_RETURN_IF_ERROR(WithContext(CheckNotFailedDownload(file.view()), Quoted(location)));
  return side_files_[path] = std::move(file);
}

}  // namespace strop::onnx
