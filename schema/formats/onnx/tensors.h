#pragma once

#include <map>
#include <optional>
#include <string>

#include "schema/formats/onnx/messages.h"
#include "schema/tensor/constant.h"

namespace strop::onnx {

// Refuses by name the types that Strop lacks.
absl::StatusOr<DataType> ElementType(int64_t number);

// Turns the tensors of one model into constants. Those stored as plain bytes are not copied.
class TensorReader {
 public:
  // `folder` is where external data is looked for.
  TensorReader(Bytes file, std::optional<std::string> folder)
      : file_(std::move(file)), folder_(std::move(folder)) {}

  absl::StatusOr<Constant> Read(const TensorProto& tensor);
  absl::StatusOr<Constant> Read(const SparseTensorProto& tensor);

 private:
  // The elements, little-endian.
  absl::StatusOr<Bytes> Content(const TensorProto& tensor, DataType type);
  absl::StatusOr<Bytes> ExternalContent(const KeyValues& entries, uint64_t needed);
  absl::StatusOr<Bytes> SideFile(absl::string_view location);
  Bytes Joined(absl::Span<const absl::string_view> runs) const;

  Bytes file_;
  std::optional<std::string> folder_;
  // By real path, so that each is mapped once.
  std::map<std::string, Bytes> side_files_;
};

}  // namespace strop::onnx
