#pragma once

#include <utility>

#include "schema/formats/tflite/flat.h"
#include "schema/formats/tflite/model_schema.h"

namespace strop::tflite {

// A .tflite file whose tables all lie inside it. The indices that they hold are not checked yet.
class ModelFile {
 public:
  static absl::StatusOr<ModelFile> Open(const Bytes& file);

  const Bytes& bytes() const { return bytes_; }
  const wire::Model& model() const { return *model_; }

  // Empty for a buffer that holds nothing.
  absl::StatusOr<Bytes> Buffer(uint32_t index) const;
  absl::StatusOr<Bytes> CustomOptions(const wire::Operator& op) const;

 private:
  ModelFile(Bytes bytes, const wire::Model* model) : bytes_(std::move(bytes)), model_(model) {}

  // Bytes are held in the FlatBuffer, or at an offset past it.
  absl::StatusOr<Bytes> Contents(const flatbuffers::Vector<uint8_t>* held, uint64_t offset,
                                 uint64_t size, absl::string_view what) const;

  Bytes bytes_;
  const wire::Model* model_;
};

// The error for an index that leads nowhere. `what` is, say, "tensor".
absl::Status NoSuch(absl::string_view what, int64_t index);

}  // namespace strop::tflite
