// Values, and the entries for tensors.
#pragma once

#include <memory>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "apps/drop_in/onnxruntime/buffer_pool.h"
#include "apps/drop_in/onnxruntime/memory.h"
#include "apps/drop_in/onnxruntime/type_info.h"

namespace strop::ort {

struct Tensor {
  ElementType type;
  std::vector<int64_t> shape;
  size_t count = 0;
  size_t bytes = 0;
  // It has no allocator if the memory is the client's own, or a pool's.
  Allocation<void> data;
  std::shared_ptr<void> pooled;
  // In place of `data`, for that type.
  std::vector<std::string> strings;
  OrtMemoryInfo memory;
};

// A sequence, or a map. A map has two parts: tensors of its keys, in order, and of their values.
struct Container {
  OrtTypeInfo type;
  std::vector<OrtValue> parts;
};

// One of the two is set, except in a bound output before its first run. Copies share their
// contents.
struct OrtValue {
  std::shared_ptr<Tensor> tensor;
  std::shared_ptr<const Container> container;
};

// Its numbers are not initialized.
OrtValue NewTensor(OrtAllocator& allocator, ElementType type, std::span<const int64_t> shape);
// The same for a tensor of numbers, whose memory comes from the pool if it is large.
OrtValue NewTensor(BufferPool& pool, ElementType type, std::span<const int64_t> shape);
// Fails for a value of another kind.
Tensor& TensorOf(const OrtValue& value);

void CreateTensorAsOrtValue(OrtAllocator& allocator, const int64_t* shape, size_t rank,
                            ElementType type, OrtValue*& out);
void CreateTensorWithDataAsOrtValue(const OrtMemoryInfo& memory, void* data, size_t bytes,
                                    const int64_t* shape, size_t rank, ElementType type,
                                    OrtValue*& out);
// After a failure `data` is still the client's.
void CreateTensorWithDataAndDeleterAsOrtValue(OrtAllocator& deleter, void* data, size_t bytes,
                                              const int64_t* shape, size_t rank, ElementType type,
                                              OrtValue*& out);

void HasValue(const OrtValue& value, int& out);
void IsTensor(const OrtValue& value, int& out);
void IsSparseTensor(const OrtValue& value, int& out);
void GetValueType(const OrtValue& value, ONNXType& out);
void GetTypeInfo(const OrtValue& value, OrtTypeInfo*& out);
void GetTensorTypeAndShape(const OrtValue& value, OrtTensorTypeAndShapeInfo*& out);
void GetTensorElementTypeAndShapeDataReference(const OrtValue& value, ElementType& type,
                                               const int64_t*& shape, size_t& rank);
void GetTensorMemoryInfo(const OrtValue& value, const OrtMemoryInfo*& out);
void GetTensorSizeInBytes(const OrtValue& value, size_t& out);
void GetTensorData(const OrtValue& value, const void*& out);
void GetTensorMutableData(OrtValue& value, void*& out);
void TensorAt(OrtValue& value, const int64_t* position, size_t rank, void*& out);

// Strings come out without a NUL.
void FillStringTensor(OrtValue& value, const char* const* strings, size_t count);
void FillStringTensorElement(OrtValue& value, std::string_view text, size_t index);
void GetResizedStringTensorElementBuffer(OrtValue& value, size_t index, size_t length, char*& out);
void GetStringTensorDataLength(const OrtValue& value, size_t& out);
void GetStringTensorContent(const OrtValue& value, void* buffer, size_t capacity, size_t* offsets,
                            size_t count);
void GetStringTensorElementLength(const OrtValue& value, size_t index, size_t& out);
void GetStringTensorElement(const OrtValue& value, size_t capacity, size_t index, void* buffer);

}  // namespace strop::ort
