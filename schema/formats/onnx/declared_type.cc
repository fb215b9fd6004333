#include "schema/formats/onnx/declared_type.h"

#include <algorithm>
#include <array>
#include <utility>

#include "absl/strings/str_cat.h"

#include "schema/formats/onnx/wire.h"
#include "schema/support/text.h"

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

void ParseDim(absl::string_view bytes, Dim& size, OnnxDim& declared) {
  enum : uint8_t { kValue = 1, kParam = 2, kDenotation = 3 };
  for (Fields field(bytes, "a dimension"); field.Next();) {
    if (field.number() == kValue) {
      // Exporters write -1 for a dynamic dimension.
      declared.size = std::max<int64_t>(field.Int(), -1);
      if (declared.size >= 0) size = declared.size;
    }
    if (field.number() == kParam) {
      declared.name = std::string(field.View());
      if (!declared.name.empty()) size = Dim::Symbol(Printable(declared.name));
    }
    if (field.number() == kDenotation) declared.denotation = std::string(field.View());
  }
}

void ParseTensorType(absl::string_view bytes, ValueInfoProto& info) {
  enum : uint8_t { kElementType = 1, kShape = 2 };
  constexpr uint32_t kDimOfShape = 1;
  OnnxPort declared;
  int64_t element = 0;
  for (Fields field(bytes, "a tensor type"); field.Next();) {
    if (field.number() == kElementType) info.element_type = element = field.Int();
    if (field.number() != kShape) continue;
    if (!info.shape) info.shape.emplace();
    if (!declared.shape) declared.shape.emplace();
    for (Fields dim(field.View(), "a shape"); dim.Next();) {
      if (dim.number() != kDimOfShape) continue;
      ParseDim(dim.View(), info.shape->emplace_back(Dim::Unknown()),
               declared.shape->emplace_back());
    }
  }
  declared.type = absl::StrCat("tensor(", DeclaredElement(element), ")");
  info.declared = std::move(declared);
}

void ParseNestedType(absl::string_view bytes, int depth, ValueInfoProto& info);

// Of a sequence or an optional.
std::string ParseHeldType(absl::string_view bytes, int depth) {
  constexpr uint32_t kHeld = 1;
  ValueInfoProto held;
  for (Fields field(bytes, "a type"); field.Next();) {
    if (field.number() == kHeld) ParseNestedType(field.View(), depth, held);
  }
  return held.declared.type;
}

std::string ParseEntryTypes(absl::string_view bytes, int depth) {
  enum : uint8_t { kKey = 1, kValue = 2 };
  int64_t key = 0;
  ValueInfoProto value;
  for (Fields field(bytes, "a map type"); field.Next();) {
    if (field.number() == kKey) key = field.Int();
    if (field.number() == kValue) ParseNestedType(field.View(), depth, value);
  }
  return absl::StrCat(DeclaredElement(key), ",", value.declared.type);
}

void ParseNestedType(absl::string_view bytes, int depth, ValueInfoProto& info) {
  enum : uint8_t { kTensor = 1, kSequence = 4, kMap = 5, kSparseTensor = 8, kOptional = 9 };
  if (++depth > kDeepestNesting) {
    throw MalformedMessage(absl::StrCat("types nest more than ", kDeepestNesting, " deep"));
  }
  info.declared = {};
  for (Fields field(bytes, "a type"); field.Next();) {
    const uint32_t kind = field.number();
    if (kind == kTensor) ParseTensorType(field.View(), info);
    if (kind == kSparseTensor) info.other_kind = "a sparse tensor";
    if (kind == kMap) {
      info.other_kind = "a map";
      info.declared = {absl::StrCat("map(", ParseEntryTypes(field.View(), depth), ")")};
    }
    if (kind == kSequence || kind == kOptional) {
      info.other_kind = kind == kSequence ? "a sequence" : "an optional";
      const char* wrapper = kind == kSequence ? "seq(" : "optional(";
      info.declared = {absl::StrCat(wrapper, ParseHeldType(field.View(), depth), ")")};
    }
  }
}

}  // namespace

void ParseType(absl::string_view bytes, ValueInfoProto& info) { ParseNestedType(bytes, 0, info); }

}  // namespace strop::onnx
