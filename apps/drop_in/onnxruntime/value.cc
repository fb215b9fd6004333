#include "apps/drop_in/onnxruntime/value.h"

#include <algorithm>
#include <climits>
#include <utility>

#include "apps/drop_in/onnxruntime/status.h"

namespace strop::ort {
namespace {

// Below this, malloc keeps freed memory by itself.
constexpr size_t kLeastPooledBytes = 32768;

void RequireSizes(std::span<const int64_t> shape, OrtErrorCode code) {
  if (std::ranges::any_of(shape, [](int64_t size) { return size < 0; })) {
    Fail(code, "the shape " + ShapeText(shape) + " has a negative size");
  }
}

// A tensor that has no elements yet.
std::shared_ptr<Tensor> DescribeTensor(ElementType type, std::span<const int64_t> shape) {
  if (Bits(type) == 0 && type != ElementType::kString) {
    Fail(OrtErrorCode::kNotImplemented,
         std::to_string(static_cast<int>(type)) + " is not an element type");
  }
  auto tensor = std::make_shared<Tensor>(Tensor{type, {shape.begin(), shape.end()}, 1});
  bool overflows = false;
  for (const int64_t size : shape) {
    overflows |= __builtin_mul_overflow(tensor->count, size, &tensor->count);
  }
  uint64_t bits = 0;
  overflows |= __builtin_mul_overflow(tensor->count, Bits(type), &bits);
  overflows |=
      __builtin_add_overflow(bits / CHAR_BIT, bits % CHAR_BIT != 0 ? 1 : 0, &tensor->bytes);
  if (overflows) Fail(OrtErrorCode::kFail, "the shape " + ShapeText(shape) + " is too large");
  return tensor;
}

OrtTensorTypeAndShapeInfo InfoOf(const Tensor& tensor) {
  return {.type = tensor.type, .has_shape = true, .shape = tensor.shape};
}

// Clients of ONNX Runtime get the std::string objects too.
void* ElementsOf(const OrtValue& value) {
  Tensor& tensor = TensorOf(value);
  return tensor.type == ElementType::kString ? tensor.strings.data() : tensor.data.get();
}

std::vector<std::string>& StringsOf(const OrtValue& value) {
  Tensor& tensor = TensorOf(value);
  if (tensor.type != ElementType::kString) {
    Fail(OrtErrorCode::kFail, "the tensor holds " + NameOf(tensor.type) + ", not strings");
  }
  return tensor.strings;
}

std::string& StringAt(const OrtValue& value, size_t index) {
  std::vector<std::string>& strings = StringsOf(value);
  if (index >= strings.size()) {
    Reject("there is no string " + std::to_string(index) + ": the tensor has " +
           std::to_string(strings.size()));
  }
  return strings[index];
}

void RequireStringCount(const OrtValue& value, size_t count, OrtErrorCode code) {
  const size_t own = StringsOf(value).size();
  if (own == count) return;
  Fail(code, "the tensor has " + std::to_string(own) + " strings, not " + std::to_string(count));
}

std::span<char> TextBuffer(void* buffer, size_t capacity, size_t length) {
  if (capacity < length) {
    Fail(OrtErrorCode::kFail, "the text takes " + std::to_string(length) +
                                  " bytes, and its buffer has " + std::to_string(capacity));
  }
  return ArrayOf(static_cast<char*>(buffer), length);
}

}  // namespace

OrtValue NewTensor(OrtAllocator& allocator, ElementType type, std::span<const int64_t> shape) {
  RequireSizes(shape, OrtErrorCode::kFail);
  std::shared_ptr<Tensor> tensor = DescribeTensor(type, shape);
  if (const OrtMemoryInfo* memory = allocator.info(&allocator)) tensor->memory = *memory;
  RequireCpu(tensor->memory);
  tensor->data = AllocateBytes(allocator, tensor->bytes);
  if (type == ElementType::kString) tensor->strings.resize(tensor->count);
  return {std::move(tensor)};
}

OrtValue NewTensor(BufferPool& pool, ElementType type, std::span<const int64_t> shape) {
  std::shared_ptr<Tensor> tensor = DescribeTensor(type, shape);
  if (tensor->bytes < kLeastPooledBytes) {
    tensor->data = AllocateBytes(DefaultAllocator(), tensor->bytes);
  } else {
    tensor->pooled = pool.Take(tensor->bytes);
    tensor->data.reset(tensor->pooled.get());
  }
  return {std::move(tensor)};
}

Tensor& TensorOf(const OrtValue& value) {
  if (value.tensor == nullptr) Fail(OrtErrorCode::kFail, "the value is not a tensor");
  return *value.tensor;
}

void CreateTensorAsOrtValue(OrtAllocator& allocator, const int64_t* shape, size_t rank,
                            ElementType type, OrtValue*& out) {
  out = new OrtValue(NewTensor(allocator, type, ArrayOf(shape, rank)));
}

void CreateTensorWithDataAsOrtValue(const OrtMemoryInfo& memory, void* data, size_t bytes,
                                    const int64_t* shape, size_t rank, ElementType type,
                                    OrtValue*& out) {
  RequireCpu(memory);
  if (type == ElementType::kString) Reject("a tensor of strings cannot use the client's memory");
  const std::span sizes = ArrayOf(shape, rank);
  RequireSizes(sizes, OrtErrorCode::kInvalidArgument);
  std::shared_ptr<Tensor> tensor = DescribeTensor(type, sizes);
  if (bytes < tensor->bytes) {
    Reject(NameOf(type) + " " + ShapeText(tensor->shape) + " takes " +
           std::to_string(tensor->bytes) + " bytes, and its buffer has " + std::to_string(bytes));
  }
  tensor->data.reset(data);
  tensor->memory = memory;
  out = new OrtValue{std::move(tensor)};
}

void CreateTensorWithDataAndDeleterAsOrtValue(OrtAllocator& deleter, void* data, size_t bytes,
                                              const int64_t* shape, size_t rank, ElementType type,
                                              OrtValue*& out) {
  const OrtMemoryInfo* memory = deleter.info(&deleter);
  CreateTensorWithDataAsOrtValue(memory != nullptr ? *memory : CpuMemory(), data, bytes, shape,
                                 rank, type, out);
  out->tensor->data.get_deleter().allocator = &deleter;
}

void HasValue(const OrtValue& value, int& out) {
  out = value.tensor != nullptr || value.container != nullptr ? 1 : 0;
}

void IsTensor(const OrtValue& value, int& out) { out = value.tensor != nullptr ? 1 : 0; }

void IsSparseTensor(const OrtValue& /*value*/, int& out) { out = 0; }

void GetValueType(const OrtValue& value, ONNXType& out) {
  out = value.container != nullptr ? value.container->type.kind : ONNXType::kUnknown;
  if (value.tensor != nullptr) out = ONNXType::kTensor;
}

void GetTypeInfo(const OrtValue& value, OrtTypeInfo*& out) {
  out = value.container != nullptr ? new OrtTypeInfo(value.container->type) : nullptr;
  if (value.tensor != nullptr) out = new OrtTypeInfo{.tensor = InfoOf(*value.tensor)};
}

void GetTensorTypeAndShape(const OrtValue& value, OrtTensorTypeAndShapeInfo*& out) {
  out = new OrtTensorTypeAndShapeInfo(InfoOf(TensorOf(value)));
}

void GetTensorElementTypeAndShapeDataReference(const OrtValue& value, ElementType& type,
                                               const int64_t*& shape, size_t& rank) {
  if (value.tensor == nullptr) Reject("the value is not a tensor");
  type = value.tensor->type;
  rank = value.tensor->shape.size();
  shape = rank > 0 ? value.tensor->shape.data() : nullptr;
}

void GetTensorMemoryInfo(const OrtValue& value, const OrtMemoryInfo*& out) {
  out = &TensorOf(value).memory;
}

void GetTensorSizeInBytes(const OrtValue& value, size_t& out) {
  if (value.tensor == nullptr || value.tensor->type == ElementType::kString) {
    Reject("only a tensor of numbers has a size in bytes");
  }
  out = value.tensor->bytes;
}

void GetTensorData(const OrtValue& value, const void*& out) { out = ElementsOf(value); }

void GetTensorMutableData(OrtValue& value, void*& out) { out = ElementsOf(value); }

void TensorAt(OrtValue& value, const int64_t* position, size_t rank, void*& out) {
  const Tensor& tensor = TensorOf(value);
  const size_t bits = Bits(tensor.type);
  if (bits < CHAR_BIT) Reject("TensorAt cannot point at an element of " + NameOf(tensor.type));
  const std::span indices = ArrayOf(position, rank);
  const auto is_within = [](int64_t index, int64_t size) { return index >= 0 && index < size; };
  if (!std::ranges::equal(indices, tensor.shape, is_within)) {
    Reject(ShapeText(indices) + " is not within the shape " + ShapeText(tensor.shape));
  }
  size_t offset = 0;
  for (size_t axis = 0; axis < rank; ++axis) offset = offset * tensor.shape[axis] + indices[axis];
  out = static_cast<char*>(tensor.data.get()) + offset * (bits / CHAR_BIT);
}

void FillStringTensor(OrtValue& value, const char* const* strings, size_t count) {
  RequireStringCount(value, count, OrtErrorCode::kInvalidArgument);
  const std::span texts = ArrayOf(strings, count);
  if (std::ranges::count(texts, nullptr) > 0) Reject("a string is null");
  std::ranges::copy(texts, StringsOf(value).begin());
}

void FillStringTensorElement(OrtValue& value, std::string_view text, size_t index) {
  StringAt(value, index) = text;
}

void GetResizedStringTensorElementBuffer(OrtValue& value, size_t index, size_t length, char*& out) {
  std::string& text = StringAt(value, index);
  text.resize(length);
  out = text.data();
}

void GetStringTensorDataLength(const OrtValue& value, size_t& out) {
  out = 0;
  for (const std::string& text : StringsOf(value)) out += text.size();
}

void GetStringTensorContent(const OrtValue& value, void* buffer, size_t capacity, size_t* offsets,
                            size_t count) {
  RequireStringCount(value, count, OrtErrorCode::kFail);
  size_t length = 0;
  GetStringTensorDataLength(value, length);
  const std::span<char> content = TextBuffer(buffer, capacity, length);
  auto offset = ArrayOf(offsets, count).begin();
  auto next = content.begin();
  for (const std::string& text : StringsOf(value)) {
    *offset++ = next - content.begin();
    next = std::ranges::copy(text, next).out;
  }
}

void GetStringTensorElementLength(const OrtValue& value, size_t index, size_t& out) {
  out = StringAt(value, index).size();
}

void GetStringTensorElement(const OrtValue& value, size_t capacity, size_t index, void* buffer) {
  const std::string& text = StringAt(value, index);
  std::ranges::copy(text, TextBuffer(buffer, capacity, text.size()).begin());
}

}  // namespace strop::ort
