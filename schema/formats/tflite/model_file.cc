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
  return Contents(buffer->data(), buffer->offset(), buffer->size(), absl::StrCat("buffer ", index));
}

absl::StatusOr<Bytes> ModelFile::CustomOptions(const wire::Operator& op) const {
  return Contents(op.custom_options(), op.custom_options_offset(), op.custom_options_size(),
                  "an operator");
}

absl::StatusOr<Bytes> ModelFile::Contents(const flatbuffers::Vector<uint8_t>* held, uint64_t offset,
                                          uint64_t size, absl::string_view what) const {
  if (Count(held) > 0) return bytes_.SliceAt(held->data(), held->size());
  if (offset < kFirstRealOffset) return Bytes();
  if (!bytes_.Contains(offset, size)) {
    return Invalid("the TFLite file is truncated or damaged: it has ", bytes_.size(),
                   " bytes, and ", what, " needs ", size, " from offset ", offset);
  }
  return bytes_.Slice(offset, size);
}

absl::Status NoSuch(absl::string_view what, int64_t index) {
  return Invalid("the TFLite file is damaged: it has no ", what, " ", index);
}

}  // namespace strop::tflite
