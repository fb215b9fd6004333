// What a model says about itself. Text comes out as a copy, from the client's allocator.
#pragma once

#include <string>
#include <string_view>

#include "apps/drop_in/onnxruntime/abi.h"
#include "apps/drop_in/onnxruntime/key_value_pairs.h"

namespace strop::ort {

struct OrtModelMetadata {
  std::string producer_name;
  std::string graph_name;
  std::string domain;
  std::string description;
  std::string graph_description;
  // ONNX Runtime reports this for a file without one.
  int64_t version = INT64_MAX;
  TextMap custom;
};

using Metadata = OrtModelMetadata;

void ModelMetadataGetProducerName(const Metadata& metadata, OrtAllocator& allocator, char*& out);
void ModelMetadataGetGraphName(const Metadata& metadata, OrtAllocator& allocator, char*& out);
void ModelMetadataGetDomain(const Metadata& metadata, OrtAllocator& allocator, char*& out);
void ModelMetadataGetDescription(const Metadata& metadata, OrtAllocator& allocator, char*& out);
void ModelMetadataGetGraphDescription(const Metadata& metadata, OrtAllocator& allocator,
                                      char*& out);
void ModelMetadataGetVersion(const Metadata& metadata, int64_t& out);
// Null for an absent key.
void ModelMetadataLookupCustomMetadataMap(const Metadata& metadata, OrtAllocator& allocator,
                                          std::string_view key, char*& out);
// Null if there are none.
void ModelMetadataGetCustomMetadataMapKeys(const Metadata& metadata, OrtAllocator& allocator,
                                           char**& keys, int64_t& count);

}  // namespace strop::ort
