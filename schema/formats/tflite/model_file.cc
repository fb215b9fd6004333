#include "schema/formats/tflite/model_file.h"

namespace strop::tflite {
namespace {

constexpr uint32_t kSchemaVersion = 3;
// Writers put 1 in a buffer's offset while its place is not known.
constexpr uint64_t kFirstRealOffset = 2;

}  // namespace

absl::StatusOr<ModelFile> ModelFile::Open(const Bytes& file) {
  Bytes bytes = AlignedForFlatBuffers(file);
  const auto* model = VerifiedRoot<wire::Model>(bytes, wire::ModelIdentifier());
  if (model == nullptr) {
    return Invalid("the TFLite file is truncated or damaged: its ", file.size(),
                   " bytes do not hold a whole model");
  }
  if (model->version() != kSchemaVersion) {
    return Unsupported("the file has version ", model->version(),
                       " of the TFLite format, and Strop reads version ", kSchemaVersion);
  }
  return ModelFile(std::move(bytes), model);
}

absl::StatusOr<Bytes> ModelFile::Buffer(uint32_t index) const {
  if (index == 0) return Bytes();
  const wire::Buffer* buffer = ItemAt(model_->buffers(), index);
  if (buffer == nullptr) return NoSuch("buffer", index);
  if (Count(buffer->data()) > 0) {
    return bytes_.SliceAt(buffer->data()->data(), buffer->data()->size());
  }
  if (buffer->offset() < kFirstRealOffset) return Bytes();
  if (!bytes_.Contains(buffer->offset(), buffer->size())) {
    return Invalid("the TFLite file is truncated or damaged: it has ", bytes_.size(),
                   " bytes, and buffer ", index, " needs ", buffer->size(), " from offset ",
                   buffer->offset());
  }
  return bytes_.Slice(buffer->offset(), buffer->size());
}

absl::Status NoSuch(absl::string_view what, int64_t index) {
  return Invalid("the TFLite file is damaged: it has no ", what, " ", index);
}

}  // namespace strop::tflite
