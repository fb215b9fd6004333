#include "apps/drop_in/litert/interpreter/tensor.h"

#include <algorithm>
#include <bit>
#include <cstdint>
#include <cstdlib>
#include <cstring>
#include <limits>

namespace strop::litert {
namespace {

TfLiteIntArray* AsIntArray(ShapeSpan numbers, std::vector<int>& list) {
  list.resize(numbers.size() + 1);
  list.front() = static_cast<int>(numbers.size());
  std::ranges::transform(numbers, list.begin() + 1,
                         [](int64_t number) { return static_cast<int>(number); });
  return reinterpret_cast<TfLiteIntArray*>(list.data());
}

TfLiteFloatArray* AsFloatArray(const std::vector<float>& numbers, std::vector<int>& list) {
  list = {static_cast<int>(numbers.size())};
  for (const float number : numbers) list.push_back(std::bit_cast<int>(number));
  return reinterpret_cast<TfLiteFloatArray*>(list.data());
}

// Null if there is too little. calloc leaves the pages of a large block untouched.
std::shared_ptr<std::byte> AllocateZeros(size_t size) {
  void* block = std::calloc(size + Tensor::kAlignment, 1);
  if (block == nullptr) return nullptr;
  const size_t padding = -reinterpret_cast<uintptr_t>(block) % Tensor::kAlignment;
  return {static_cast<std::byte*>(block) + padding,
          [block](std::byte* /*start*/) { std::free(block); }};
}

}  // namespace

Tensor::Tensor(const TensorDef& def, bool is_input)
    : TfLiteTensor{}, def_(def), is_input_(is_input) {
  type = def.type;
  name = def.name.c_str();
  is_variable = def.is_variable;
  allocation_type = is_variable ? kTfLiteArenaRwPersistent : kTfLiteArenaRw;
  buffer_handle = kNoBufferHandle;
  dims_signature = AsIntArray(def.shape_signature, signature_list_);
  if (!def.scales.empty()) {
    affine_ = {AsFloatArray(def.scales, scale_list_), AsIntArray(def.zero_points, zero_point_list_),
               def.quantized_axis};
    quantization = {kTfLiteAffineQuantization, &affine_};
  }
  if (def.scales.size() == 1) params = {def.scales[0], static_cast<int32_t>(def.zero_points[0])};
  SetShape(def.shape);
}

std::string Tensor::Label() const { return (is_input_ ? "input '" : "output '") + def_.name + "'"; }

Shape Tensor::PortShape() const {
  Shape shape = shape_;
  if (def_.is_complex) shape.push_back(2);
  return shape;
}

void Tensor::ResizeToPort(ShapeSpan port_shape) {
  const bool has_pairs = def_.is_complex && !port_shape.empty();
  Resize(has_pairs ? port_shape.first(port_shape.size() - 1) : port_shape);
}

void Tensor::SetShape(ShapeSpan shape) {
  auto size = static_cast<ptrdiff_t>(def_.element_size);
  for (const int64_t each : shape) {
    if (each < 0 || each > std::numeric_limits<int>::max() ||
        __builtin_mul_overflow(size, each, &size)) {
      throw Error(STROP_ERROR_INVALID, Label() + " cannot have the shape " + ShapeText(shape));
    }
  }
  dims = AsIntArray(shape, dims_list_);
  shape_.assign(shape.begin(), shape.end());
  bytes = size;
}

void Tensor::Resize(ShapeSpan shape) {
  if (std::ranges::equal(shape, shape_)) return;
  if (memory_.use_count() > 1) {
    throw Error(STROP_ERROR_INVALID,
                Label() +
                    " cannot change its shape while a view from tensor() is alive: keep the "
                    "function that tensor() returns, not its result");
  }
  SetShape(shape);
  has_data_ = is_outdated_ = false;
  if (allocation_type != kTfLiteCustom) data = nullptr;
}

void Tensor::Allocate() {
  if (allocation_type == kTfLiteCustom) {
    if (bytes > capacity_) {
      throw Error(STROP_ERROR_INVALID, Label() + " takes " + std::to_string(bytes) +
                                           " bytes, and its custom allocation has " +
                                           std::to_string(capacity_));
    }
  } else if (!has_data_) {
    if (memory_ != nullptr && bytes <= capacity_) {
      std::memset(memory_.get(), 0, bytes);
    } else {
      memory_ = AllocateZeros(bytes);
      capacity_ = bytes;
    }
    if (memory_ == nullptr) {
      throw Error(STROP_ERROR_OUT_OF_MEMORY,
                  "there is no memory for the " + std::to_string(bytes) + " bytes of " + Label());
    }
    data = bytes > 0 ? memory_.get() : nullptr;
  }
  has_data_ = true;
}

void Tensor::UseMemory(void* memory, size_t capacity) {
  allocation_type = kTfLiteCustom;
  data = memory;
  capacity_ = capacity;
  has_data_ = bytes <= capacity;
  memory_.reset();
}

void Tensor::ResetIfVariable() {
  // LiteRT leaves the caller's memory to the caller.
  if (!is_variable || data == nullptr || allocation_type == kTfLiteCustom) return;
  std::memset(data, type == kTfLiteInt8 ? params.zero_point : 0, bytes);
  is_outdated_ = false;
}

void Tensor::Write(const void* source) {
  if (!has_data_) FailToRead();
  // The source may be the tensor itself.
  if (bytes > 0) std::memmove(data, source, bytes);
  is_outdated_ = false;
}

std::shared_ptr<std::byte> Tensor::Lend() const {
  CheckReadable();
  return memory_;
}

void Tensor::FailToRead() const {
  if (has_data_) {
    throw Error(STROP_ERROR_INVALID,
                Label() +
                    " is marked as a variable, and Strop does not change inputs: copy a "
                    "value into it after each run");
  }
  throw Error(STROP_ERROR_INVALID,
              Label() + " has no data yet: allocate the tensors first, and again after a resize" +
                  (is_input_ ? "" : ". An output whose size depends on data also needs a run"));
}

}  // namespace strop::litert
