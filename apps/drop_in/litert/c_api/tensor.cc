// Tensors, and the lists of numbers that describe them.
#include "apps/drop_in/litert/interpreter/tensor.h"

#include <algorithm>
#include <cstdint>
#include <cstdlib>
#include <cstring>

#include "apps/drop_in/litert/c_api/boundary.h"
#include "apps/drop_in/litert/interpreter/types.h"

namespace strop::litert {
namespace {

// Both kinds of list have elements of four bytes, as wide as the size before them.
size_t ListBytes(int size) { return (static_cast<size_t>(size) + 1) * sizeof(int); }

const int* ElementsOf(const TfLiteIntArray* list) { return &list->size + 1; }

// From malloc, since some bindings free a list themselves.
template <typename List>
List* NewList(int size) {
  auto* list = size < 0 ? nullptr : static_cast<List*>(std::malloc(ListBytes(size)));
  if (list != nullptr) list->size = size;
  return list;
}

template <typename List>
List* CopyOfList(const List* source) {
  List* copy = source == nullptr ? nullptr : NewList<List>(source->size);
  if (copy != nullptr) std::memcpy(copy, source, ListBytes(source->size));
  return copy;
}

// As in LiteRT, a wrong size gives no message: a tensor does not know its reporter.
bool CanCopy(const TfLiteTensor* tensor, const void* buffer, size_t size) {
  return tensor != nullptr && tensor->bytes == size &&
         (size == 0 || (buffer != nullptr && tensor->data != nullptr));
}

}  // namespace

STROP_TFLITE_API const char* TfLiteTypeGetName(TfLiteType type) { return NameOf(type); }

STROP_TFLITE_API TfLiteType TfLiteTensorType(const TfLiteTensor* tensor) {
  return tensor != nullptr ? tensor->type : kTfLiteNoType;
}

STROP_TFLITE_API int32_t TfLiteTensorNumDims(const TfLiteTensor* tensor) {
  return tensor != nullptr && tensor->dims != nullptr ? tensor->dims->size : -1;
}

STROP_TFLITE_API int32_t TfLiteTensorDim(const TfLiteTensor* tensor, int32_t axis) {
  return axis >= 0 && axis < TfLiteTensorNumDims(tensor) ? ElementsOf(tensor->dims)[axis] : -1;
}

STROP_TFLITE_API const TfLiteIntArray* TfLiteTensorGetDimsSignature(const TfLiteTensor* tensor) {
  if (tensor == nullptr) return nullptr;
  const TfLiteIntArray* signature = tensor->dims_signature;
  return signature != nullptr && signature->size > 0 ? signature : tensor->dims;
}

STROP_TFLITE_API size_t TfLiteTensorByteSize(const TfLiteTensor* tensor) {
  return tensor != nullptr ? tensor->bytes : 0;
}

STROP_TFLITE_API void* TfLiteTensorData(const TfLiteTensor* tensor) {
  return tensor != nullptr ? tensor->data : nullptr;
}

STROP_TFLITE_API const char* TfLiteTensorName(const TfLiteTensor* tensor) {
  return tensor != nullptr ? tensor->name : nullptr;
}

STROP_TFLITE_API TfLiteQuantizationParams
TfLiteTensorQuantizationParams(const TfLiteTensor* tensor) {
  return tensor != nullptr ? tensor->params : TfLiteQuantizationParams{};
}

STROP_TFLITE_API TfLiteStatus TfLiteTensorCopyFromBuffer(TfLiteTensor* tensor, const void* source,
                                                         size_t size) {
  if (!CanCopy(tensor, source, size)) return kTfLiteError;
  if (size > 0) std::memmove(tensor->data, source, size);
  // Only an interpreter makes variable tensors.
  if (tensor->is_variable) static_cast<Tensor*>(tensor)->NoteWrite();
  return kTfLiteOk;
}

STROP_TFLITE_API TfLiteStatus TfLiteTensorCopyToBuffer(const TfLiteTensor* tensor, void* target,
                                                       size_t size) {
  if (!CanCopy(tensor, target, size)) return kTfLiteError;
  if (tensor->is_variable && static_cast<const Tensor*>(tensor)->is_outdated()) {
    return StatusOf({}, __func__, [&] { static_cast<const Tensor*>(tensor)->CheckReadable(); });
  }
  if (size > 0) std::memmove(target, tensor->data, size);
  return kTfLiteOk;
}

STROP_TFLITE_API size_t TfLiteIntArrayGetSizeInBytes(int size) { return ListBytes(size); }
STROP_TFLITE_API TfLiteIntArray* TfLiteIntArrayCreate(int size) {
  return NewList<TfLiteIntArray>(size);
}
STROP_TFLITE_API TfLiteIntArray* TfLiteIntArrayCopy(const TfLiteIntArray* list) {
  return CopyOfList(list);
}
STROP_TFLITE_API void TfLiteIntArrayFree(TfLiteIntArray* list) { std::free(list); }

STROP_TFLITE_API int TfLiteIntArrayEqualsArray(const TfLiteIntArray* list, int size,
                                               const int* elements) {
  if (list == nullptr) return size == 0 ? 1 : 0;
  return list->size == size && std::equal(elements, elements + size, ElementsOf(list)) ? 1 : 0;
}

STROP_TFLITE_API int TfLiteIntArrayEqual(const TfLiteIntArray* a, const TfLiteIntArray* b) {
  if (a == nullptr || b == nullptr) return a == b ? 1 : 0;
  return TfLiteIntArrayEqualsArray(a, b->size, ElementsOf(b));
}

STROP_TFLITE_API int TfLiteFloatArrayGetSizeInBytes(int size) {
  return static_cast<int>(ListBytes(size));
}
STROP_TFLITE_API TfLiteFloatArray* TfLiteFloatArrayCreate(int size) {
  return NewList<TfLiteFloatArray>(size);
}
STROP_TFLITE_API TfLiteFloatArray* TfLiteFloatArrayCopy(const TfLiteFloatArray* list) {
  return CopyOfList(list);
}
STROP_TFLITE_API void TfLiteFloatArrayFree(TfLiteFloatArray* list) { std::free(list); }

}  // namespace strop::litert
