#include "schema/formats/onnx/declared_type.h"

#include <algorithm>
#include <array>

#include "absl/strings/str_cat.h"

#include "schema/formats/onnx/messages.h"
#include "schema/formats/onnx/wire.h"

namespace strop::onnx {
namespace {

// As ONNX's operator schemas spell them, by number.
absl::string_view DeclaredElement(int64_t number) {
  static constexpr std::array<absl::string_view, 17> kNames = {
      "undefined", "float",  "uint8",     "int8",       "uint16",  "int16",
      "int32",     "int64",  "string",    "bool",       "float16", "double",
      "uint32",    "uint64", "complex64", "complex128", "bfloat16"};
  return number > 0 && number < std::ssize(kNames) ? kNames[number] : kNames[0];
}

OnnxDim ParseDeclaredDim(absl::string_view bytes) {
  enum : uint8_t { kValue = 1, kParam = 2, kDenotation = 3 };
  OnnxDim dim;
  for (Fields field(bytes, "a dimension"); field.Next();) {
    if (field.number() == kValue) dim.size = std::max<int64_t>(field.Int(), -1);
    if (field.number() == kParam) dim.name = std::string(field.View());
    if (field.number() == kDenotation) dim.denotation = std::string(field.View());
  }
  return dim;
}

OnnxPort ParseDeclaredTensor(absl::string_view bytes) {
  enum : uint8_t { kElementType = 1, kShape = 2 };
  constexpr uint32_t kDimOfShape = 1;
  OnnxPort port;
  int64_t element = 0;
  for (Fields field(bytes, "a tensor type"); field.Next();) {
    if (field.number() == kElementType) element = field.Int();
    if (field.number() != kShape) continue;
    if (!port.shape) port.shape.emplace();
    for (Fields dim(field.View(), "a shape"); dim.Next();) {
      if (dim.number() == kDimOfShape) port.shape->push_back(ParseDeclaredDim(dim.View()));
    }
  }
  port.type = absl::StrCat("tensor(", DeclaredElement(element), ")");
  return port;
}

OnnxPort ParseNestedType(absl::string_view bytes, int depth);

// Of a sequence or an optional.
std::string ParseHeldType(absl::string_view bytes, int depth) {
  constexpr uint32_t kHeld = 1;
  std::string held;
  for (Fields field(bytes, "a type"); field.Next();) {
    if (field.number() == kHeld) held = ParseNestedType(field.View(), depth).type;
  }
  return held;
}

std::string ParseEntryTypes(absl::string_view bytes, int depth) {
  enum : uint8_t { kKey = 1, kValue = 2 };
  int64_t key = 0;
  std::string value;
  for (Fields field(bytes, "a map type"); field.Next();) {
    if (field.number() == kKey) key = field.Int();
    if (field.number() == kValue) value = ParseNestedType(field.View(), depth).type;
  }
  return absl::StrCat(DeclaredElement(key), ",", value);
}

OnnxPort ParseNestedType(absl::string_view bytes, int depth) {
  enum : uint8_t { kTensor = 1, kSequence = 4, kMap = 5, kOptional = 9 };
  if (++depth > kDeepestNesting) {
    throw MalformedMessage(absl::StrCat("types nest more than ", kDeepestNesting, " deep"));
  }
  OnnxPort port;
  for (Fields field(bytes, "a type"); field.Next();) {
    const uint32_t kind = field.number();
    if (kind == kTensor) port = ParseDeclaredTensor(field.View());
    if (kind == kMap) port = {absl::StrCat("map(", ParseEntryTypes(field.View(), depth), ")")};
    if (kind == kSequence || kind == kOptional) {
      const char* wrapper = kind == kSequence ? "seq(" : "optional(";
      port = {absl::StrCat(wrapper, ParseHeldType(field.View(), depth), ")")};
    }
  }
  return port;
}

}  // namespace

OnnxPort ParseDeclaredType(absl::string_view bytes) { return ParseNestedType(bytes, 0); }

}  // namespace strop::onnx
