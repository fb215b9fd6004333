// Reading FlatBuffers, where any vector or string may be absent.
#pragma once

#include <algorithm>
#include <cstring>
#include <string>
#include <vector>

#include "flatbuffers/flatbuffers.h"

#include "schema/support/bytes.h"
#include "schema/tensor/dims.h"

namespace strop::tflite {

template <typename T>
int64_t Count(const flatbuffers::Vector<T>* list) {
  return list == nullptr ? 0 : list->size();
}

// Null if `index` is out of range.
template <typename T>
const T* ItemAt(const flatbuffers::Vector<flatbuffers::Offset<T>>* list, int64_t index) {
  return index >= 0 && index < Count(list) ? list->Get(index) : nullptr;
}

template <typename T>
std::vector<const T*> Items(const flatbuffers::Vector<flatbuffers::Offset<T>>* list) {
  return list == nullptr ? std::vector<const T*>()
                         : std::vector<const T*>(list->begin(), list->end());
}

inline Dims Items(const flatbuffers::Vector<int32_t>* list) {
  return list == nullptr ? Dims() : Dims(list->begin(), list->end());
}

inline std::vector<float> Items(const flatbuffers::Vector<float>* list) {
  if (list == nullptr) return {};
  return {list->data(), list->data() + list->size()};
}

// Writers align these to four bytes only.
inline std::vector<int64_t> Items(const flatbuffers::Vector<int64_t>* list) {
  std::vector<int64_t> items(Count(list));
  if (!items.empty()) std::memcpy(items.data(), list->Data(), items.size() * sizeof(int64_t));
  return items;
}

inline std::string Text(const flatbuffers::String* text) { return flatbuffers::GetString(text); }

inline absl::string_view BytesOf(const flatbuffers::Vector<uint8_t>* list) {
  if (list == nullptr) return {};
  return {reinterpret_cast<const char*>(list->data()), list->size()};
}

// FlatBuffers loads its numbers in place, so a buffer must start where the widest one may.
inline Bytes AlignedForFlatBuffers(const Bytes& bytes) {
  const bool aligned = reinterpret_cast<uintptr_t>(bytes.data()) % sizeof(uint64_t) == 0;
  return aligned ? bytes : Bytes::CopyOf(bytes.data(), bytes.size());
}

inline flatbuffers::Verifier VerifierOf(const Bytes& bytes) {
  // Weights may follow the FlatBuffer, and take the file past the verifier's limit.
  return {reinterpret_cast<const uint8_t*>(bytes.data()),
          std::min<size_t>(bytes.size(), FLATBUFFERS_MAX_BUFFER_SIZE - 1)};
}

// The root table of aligned bytes, or null unless everything that it leads to lies inside them.
template <typename Root>
const Root* VerifiedRoot(const Bytes& bytes, const char* identifier) {
  flatbuffers::Verifier verifier = VerifierOf(bytes);
  return verifier.VerifyBuffer<Root>(identifier) ? flatbuffers::GetRoot<Root>(bytes.data())
                                                 : nullptr;
}

}  // namespace strop::tflite
