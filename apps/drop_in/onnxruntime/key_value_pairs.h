// Maps of text: the config entries of options, and the form in which clients get such maps.
#pragma once

#include <functional>
#include <map>
#include <string>
#include <string_view>
#include <vector>

#include "apps/drop_in/onnxruntime/abi.h"

namespace strop::ort {

using TextMap = std::map<std::string, std::string, std::less<>>;

// Null if the key is absent.
const char* Lookup(const TextMap& map, std::string_view key) noexcept;
// Within ONNX Runtime's limits on lengths.
void SetConfigEntry(TextMap& entries, std::string_view key, std::string_view value);

struct OrtKeyValuePairs {
  TextMap map;
  // These point into the map.
  std::vector<const char*> keys;
  std::vector<const char*> values;
};

OrtKeyValuePairs* NewKeyValuePairs(const TextMap& map);

// These cannot report a failure, so running out of memory ends the program.
void CreateKeyValuePairs(OrtKeyValuePairs** out) noexcept;
void AddKeyValuePair(OrtKeyValuePairs* pairs, const char* key, const char* value) noexcept;
void RemoveKeyValuePair(OrtKeyValuePairs* pairs, const char* key) noexcept;
const char* GetKeyValue(const OrtKeyValuePairs* pairs, const char* key) noexcept;
void GetKeyValuePairs(const OrtKeyValuePairs* pairs, const char* const** keys,
                      const char* const** values, size_t* count) noexcept;

}  // namespace strop::ort
