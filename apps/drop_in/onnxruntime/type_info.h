// Descriptions of values, and of a model's inputs and outputs.
#pragma once

#include <memory>
#include <span>
#include <string>
#include <vector>

#include "apps/drop_in/common/shape_text.h"
#include "apps/drop_in/onnxruntime/abi.h"

namespace strop::ort {

struct OrtTypeInfo;

struct OrtTensorTypeAndShapeInfo {
  ElementType type = ElementType::kFloat;
  // False if not even the rank is known.
  bool has_shape = false;
  // -1 for a dynamic dimension.
  std::vector<int64_t> shape;
  // By axis; it may be shorter than the shape.
  std::vector<std::string> size_names;
};

struct OrtMapTypeInfo {
  ElementType key = ElementType::kUndefined;
  ElementType value = ElementType::kUndefined;
};

struct OrtSequenceTypeInfo {
  std::shared_ptr<const OrtTypeInfo> element;
};

// `kind` says which of the other members holds.
struct OrtTypeInfo {
  ONNXType kind = ONNXType::kTensor;
  OrtTensorTypeAndShapeInfo tensor;
  OrtMapTypeInfo map;
  OrtSequenceTypeInfo sequence;
};

OrtTypeInfo MapType(ElementType key, ElementType value);
OrtTypeInfo SequenceType(const OrtTypeInfo& element);

// For messages.
std::string NameOf(ElementType type);
using drop_in::ShapeText;
// Per element; 0 for strings, and for a number that is no type.
size_t Bits(ElementType type);

void GetOnnxTypeFromTypeInfo(const OrtTypeInfo& info, ONNXType& out);
void GetDenotationFromTypeInfo(const OrtTypeInfo& info, const char*& out, size_t& length);
// Each cast gives null for another kind, and else a part of `info`.
void CastTypeInfoToTensorInfo(const OrtTypeInfo& info, const OrtTensorTypeAndShapeInfo*& out);
void CastTypeInfoToMapTypeInfo(const OrtTypeInfo& info, const OrtMapTypeInfo*& out);
void CastTypeInfoToSequenceTypeInfo(const OrtTypeInfo& info, const OrtSequenceTypeInfo*& out);
struct OrtOptionalTypeInfo;
void CastTypeInfoToOptionalTypeInfo(const OrtTypeInfo& info, const OrtOptionalTypeInfo*& out);

void GetMapKeyType(const OrtMapTypeInfo& info, ElementType& out);
void GetMapValueType(const OrtMapTypeInfo& info, OrtTypeInfo*& out);
void GetSequenceElementType(const OrtSequenceTypeInfo& info, OrtTypeInfo*& out);

void CreateTensorTypeAndShapeInfo(OrtTensorTypeAndShapeInfo*& out);
void SetTensorElementType(OrtTensorTypeAndShapeInfo& info, ElementType type);
void SetDimensions(OrtTensorTypeAndShapeInfo& info, const int64_t* shape, size_t rank);
void SetSymbolicDimensions(OrtTensorTypeAndShapeInfo& info, const char** names, size_t count);
void GetTensorElementType(const OrtTensorTypeAndShapeInfo& info, ElementType& out);
void GetDimensionsCount(const OrtTensorTypeAndShapeInfo& info, size_t& out);
// These two fill no more than the rank.
void GetDimensions(const OrtTensorTypeAndShapeInfo& info, int64_t* shape, size_t capacity);
void GetSymbolicDimensions(const OrtTensorTypeAndShapeInfo& info, const char** names,
                           size_t capacity);
void GetTensorShapeElementCount(const OrtTensorTypeAndShapeInfo& info, size_t& out);
// NOLINTNEXTLINE(readability-identifier-naming)
bool TensorTypeAndShape_HasShape(const OrtTensorTypeAndShapeInfo* info) noexcept;

}  // namespace strop::ort
