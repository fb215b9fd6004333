#include "apps/drop_in/onnxruntime/key_value_pairs.h"

#include <memory>

#include "apps/drop_in/onnxruntime/status.h"

namespace strop::ort {
namespace {

constexpr size_t kLongestConfigKey = 1024;
constexpr size_t kLongestConfigValue = 8192;

void ListPairs(OrtKeyValuePairs& pairs) {
  pairs.keys.clear();
  pairs.values.clear();
  for (const auto& [key, value] : pairs.map) {
    pairs.keys.push_back(key.c_str());
    pairs.values.push_back(value.c_str());
  }
}

}  // namespace

const char* Lookup(const TextMap& map, std::string_view key) noexcept {
  const auto found = map.find(key);
  return found != map.end() ? found->second.c_str() : nullptr;
}

void SetConfigEntry(TextMap& entries, std::string_view key, std::string_view value) {
  if (key.empty() || key.size() > kLongestConfigKey) {
    Reject("a config key takes 1 to " + std::to_string(kLongestConfigKey) + " bytes");
  }
  if (value.size() > kLongestConfigValue) {
    Reject("the value of " + Quoted(key) + " is over " + std::to_string(kLongestConfigValue) +
           " bytes long");
  }
  entries[std::string(key)] = value;
}

OrtKeyValuePairs* NewKeyValuePairs(const TextMap& map) {
  auto pairs = std::make_unique<OrtKeyValuePairs>();
  pairs->map = map;
  ListPairs(*pairs);
  return pairs.release();
}

void CreateKeyValuePairs(OrtKeyValuePairs** out) noexcept { *out = NewKeyValuePairs({}); }

void AddKeyValuePair(OrtKeyValuePairs* pairs, const char* key, const char* value) noexcept {
  if (key == nullptr || *key == '\0' || value == nullptr) return;
  pairs->map[key] = value;
  ListPairs(*pairs);
}

void RemoveKeyValuePair(OrtKeyValuePairs* pairs, const char* key) noexcept {
  if (key == nullptr) return;
  pairs->map.erase(key);
  ListPairs(*pairs);
}

const char* GetKeyValue(const OrtKeyValuePairs* pairs, const char* key) noexcept {
  return key != nullptr ? Lookup(pairs->map, key) : nullptr;
}

void GetKeyValuePairs(const OrtKeyValuePairs* pairs, const char* const** keys,
                      const char* const** values, size_t* count) noexcept {
  *keys = pairs->keys.data();
  *values = pairs->values.data();
  *count = pairs->keys.size();
}

}  // namespace strop::ort
