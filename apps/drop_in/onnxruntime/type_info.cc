#include "apps/drop_in/onnxruntime/type_info.h"

#include <algorithm>
#include <iterator>

#include "apps/drop_in/onnxruntime/status.h"

namespace strop::ort {
namespace {

struct ElementTraits {
  const char* name;
  size_t bits;
};

// By number. Clients may make tensors of all these, though Strop's models take only some.
constexpr ElementTraits kElementTraits[] = {
    {"undefined", 0},      {"float", 32},       {"uint8", 8},          {"int8", 8},
    {"uint16", 16},        {"int16", 16},       {"int32", 32},         {"int64", 64},
    {"string", 0},         {"bool", 8},         {"float16", 16},       {"double", 64},
    {"uint32", 32},        {"uint64", 64},      {"complex64", 64},     {"complex128", 128},
    {"bfloat16", 16},      {"float8e4m3fn", 8}, {"float8e4m3fnuz", 8}, {"float8e5m2", 8},
    {"float8e5m2fnuz", 8}, {"uint4", 4},        {"int4", 4},           {"float4e2m1", 4},
    {"uint2", 2},          {"int2", 2},         {"float8e8m0", 8},
};

const ElementTraits& TraitsOf(ElementType type) {
  const auto number = static_cast<size_t>(type);
  return kElementTraits[number < std::size(kElementTraits) ? number : 0];
}

}  // namespace

OrtTypeInfo MapType(ElementType key, ElementType value) {
  return {.kind = ONNXType::kMap, .map = {key, value}};
}

OrtTypeInfo SequenceType(const OrtTypeInfo& element) {
  return {.kind = ONNXType::kSequence, .sequence = {std::make_shared<OrtTypeInfo>(element)}};
}

std::string NameOf(ElementType type) { return TraitsOf(type).name; }

size_t Bits(ElementType type) { return TraitsOf(type).bits; }

void GetOnnxTypeFromTypeInfo(const OrtTypeInfo& info, ONNXType& out) { out = info.kind; }

void GetDenotationFromTypeInfo(const OrtTypeInfo& /*info*/, const char*& out, size_t& length) {
  out = "";
  length = 0;
}

void CastTypeInfoToTensorInfo(const OrtTypeInfo& info, const OrtTensorTypeAndShapeInfo*& out) {
  out = info.kind == ONNXType::kTensor ? &info.tensor : nullptr;
}

void CastTypeInfoToMapTypeInfo(const OrtTypeInfo& info, const OrtMapTypeInfo*& out) {
  out = info.kind == ONNXType::kMap ? &info.map : nullptr;
}

void CastTypeInfoToSequenceTypeInfo(const OrtTypeInfo& info, const OrtSequenceTypeInfo*& out) {
  out = info.kind == ONNXType::kSequence ? &info.sequence : nullptr;
}

void CastTypeInfoToOptionalTypeInfo(const OrtTypeInfo& /*info*/, const OrtOptionalTypeInfo*& out) {
  out = nullptr;
}

void GetMapKeyType(const OrtMapTypeInfo& info, ElementType& out) { out = info.key; }

void GetMapValueType(const OrtMapTypeInfo& info, OrtTypeInfo*& out) {
  out = new OrtTypeInfo{.tensor = {.type = info.value}};
}

void GetSequenceElementType(const OrtSequenceTypeInfo& info, OrtTypeInfo*& out) {
  out = new OrtTypeInfo(*info.element);
}

void CreateTensorTypeAndShapeInfo(OrtTensorTypeAndShapeInfo*& out) {
  out = new OrtTensorTypeAndShapeInfo;
}

void SetTensorElementType(OrtTensorTypeAndShapeInfo& info, ElementType type) { info.type = type; }

void SetDimensions(OrtTensorTypeAndShapeInfo& info, const int64_t* shape, size_t rank) {
  const std::span sizes = ArrayOf(shape, rank);
  if (std::ranges::any_of(sizes, [](int64_t size) { return size < -1; })) {
    Reject("the shape " + ShapeText(sizes) + " has a size below -1");
  }
  info.shape.assign(sizes.begin(), sizes.end());
  info.shape.resize(std::max(rank, info.size_names.size()), -1);
  info.has_shape = true;
}

void SetSymbolicDimensions(OrtTensorTypeAndShapeInfo& info, const char** names, size_t count) {
  info.size_names.clear();
  for (const char* name : ArrayOf(names, count)) {
    info.size_names.emplace_back(name != nullptr ? name : "");
  }
  info.shape.resize(std::max(count, info.shape.size()), -1);
  info.has_shape = true;
}

void GetTensorElementType(const OrtTensorTypeAndShapeInfo& info, ElementType& out) {
  out = info.type;
}

void GetDimensionsCount(const OrtTensorTypeAndShapeInfo& info, size_t& out) {
  out = info.shape.size();
}

void GetDimensions(const OrtTensorTypeAndShapeInfo& info, int64_t* shape, size_t capacity) {
  const std::span sizes = ArrayOf(shape, std::min(capacity, info.shape.size()));
  std::copy_n(info.shape.begin(), sizes.size(), sizes.begin());
}

void GetSymbolicDimensions(const OrtTensorTypeAndShapeInfo& info, const char** names,
                           size_t capacity) {
  size_t axis = 0;
  for (const char*& name : ArrayOf(names, std::min(capacity, info.shape.size()))) {
    name = axis < info.size_names.size() ? info.size_names[axis].c_str() : "";
    ++axis;
  }
}

void GetTensorShapeElementCount(const OrtTensorTypeAndShapeInfo& info, size_t& out) {
  size_t count = 1;
  for (const int64_t size : info.shape) {
    if (size < 0 || __builtin_mul_overflow(count, size, &count)) {
      Fail(OrtErrorCode::kFail, "the elements of " + ShapeText(info.shape) + " cannot be counted");
    }
  }
  out = count;
}

bool TensorTypeAndShape_HasShape(const OrtTensorTypeAndShapeInfo* info) noexcept {
  return info->has_shape;
}

}  // namespace strop::ort
