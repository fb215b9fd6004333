#pragma once

#include <map>
#include <optional>
#include <string>

#include "schema/formats/common/read_options.h"
#include "schema/formats/onnx/messages.h"
#include "schema/tensor/constant.h"

namespace strop::onnx {

// Refuses by name the types that Strop lacks.
absl::StatusOr<DataType> ElementType(int64_t number);

// 2 or 4 for the integer types that are packed several to a byte, and 0 for all others.
int NarrowBits(int64_t number);
// As ElementType, but those types give the byte type that they are widened to.
absl::StatusOr<DataType> StoredType(int64_t number);

// A `rows` x `columns` matrix with a byte for each number of `bits` bits. In `packed` each row
// starts on a byte, and a byte's first number is in its lowest bits. The sizes must have been
// checked.
Constant Unpacked(const Constant& packed, DataType type, int bits, int64_t rows, int64_t columns);

// Turns the tensors of one model into constants. Those stored as plain bytes are not copied.
class TensorReader {
 public:
  TensorReader(Bytes file, const ReadOptions& options)
      : file_(std::move(file)), folder_(options.folder), copies_files_(options.copies_files) {}

  absl::StatusOr<Constant> Read(const TensorProto& tensor);
  absl::StatusOr<Constant> Read(const SparseTensorProto& tensor);

 private:
  // The elements, little-endian.
  absl::StatusOr<Bytes> Content(const TensorProto& tensor, DataType type, int64_t count);
  absl::StatusOr<Bytes> ExternalContent(const KeyValues& entries, uint64_t needed);
  absl::StatusOr<Bytes> SideFile(absl::string_view location);
  Bytes Joined(absl::Span<const absl::string_view> runs) const;

  Bytes file_;
  std::optional<std::string> folder_;
  std::optional<bool> copies_files_;
  // By real path, so that each is opened once.
  std::map<std::string, Bytes> side_files_;
};

}  // namespace strop::onnx
