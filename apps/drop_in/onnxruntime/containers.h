// Sequences and maps. No model takes them, and only ZipMap gives them.
#pragma once

#include "apps/drop_in/onnxruntime/value.h"

namespace strop::ort {

// One map for each row of `scores`, a tensor of floats with one column for each of `keys`.
OrtValue ZipMap(const Tensor& keys, const Tensor& scores);

// A sequence of tensors or of maps, or a map from a tensor of keys and one of values.
void CreateValue(const OrtValue* const* parts, size_t count, ONNXType kind, OrtValue*& out);
void GetValueCount(const OrtValue& value, size_t& out);
// A tensor comes out as a copy. A map has its keys at index 0, and its values at 1.
void GetValue(const OrtValue& value, int index, OrtAllocator* allocator, OrtValue*& out);

}  // namespace strop::ort
