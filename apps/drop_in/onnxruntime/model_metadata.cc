#include "apps/drop_in/onnxruntime/model_metadata.h"

#include <vector>

#include "apps/drop_in/onnxruntime/memory.h"

namespace strop::ort {

void ModelMetadataGetProducerName(const Metadata& metadata, OrtAllocator& allocator, char*& out) {
  out = CopyText(allocator, metadata.producer_name).release();
}

void ModelMetadataGetGraphName(const Metadata& metadata, OrtAllocator& allocator, char*& out) {
  out = CopyText(allocator, metadata.graph_name).release();
}

void ModelMetadataGetDomain(const Metadata& metadata, OrtAllocator& allocator, char*& out) {
  out = CopyText(allocator, metadata.domain).release();
}

void ModelMetadataGetDescription(const Metadata& metadata, OrtAllocator& allocator, char*& out) {
  out = CopyText(allocator, metadata.description).release();
}

void ModelMetadataGetGraphDescription(const Metadata& metadata, OrtAllocator& allocator,
                                      char*& out) {
  out = CopyText(allocator, metadata.graph_description).release();
}

void ModelMetadataGetVersion(const Metadata& metadata, int64_t& out) { out = metadata.version; }

void ModelMetadataLookupCustomMetadataMap(const Metadata& metadata, OrtAllocator& allocator,
                                          std::string_view key, char*& out) {
  const char* value = Lookup(metadata.custom, key);
  out = value != nullptr ? CopyText(allocator, value).release() : nullptr;
}

void ModelMetadataGetCustomMetadataMapKeys(const Metadata& metadata, OrtAllocator& allocator,
                                           char**& keys, int64_t& count) {
  std::vector<Allocation<char[]>> copies;
  for (const auto& [key, value] : metadata.custom) copies.push_back(CopyText(allocator, key));
  keys = AllocateArray<char*>(allocator, copies.size()).release();
  count = static_cast<int64_t>(copies.size());
  for (size_t i = 0; i < copies.size(); ++i) keys[i] = copies[i].release();
}

}  // namespace strop::ort
