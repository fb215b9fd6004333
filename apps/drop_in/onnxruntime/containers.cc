#include "apps/drop_in/onnxruntime/containers.h"

#include <algorithm>
#include <climits>
#include <cstring>
#include <map>
#include <utility>

#include "apps/drop_in/onnxruntime/status.h"

namespace strop::ort {
namespace {

const Container& ContainerOf(const OrtValue& value) {
  if (value.container == nullptr) Fail(OrtErrorCode::kFail, "the value is not a sequence or a map");
  return *value.container;
}

OrtValue ContainerValue(OrtTypeInfo type, std::vector<OrtValue> parts) {
  return {.container = std::make_shared<Container>(Container{std::move(type), std::move(parts)})};
}

template <typename Key>
std::vector<size_t> SortedPositions(std::span<const Key> keys) {
  std::map<Key, size_t> sorted;
  for (size_t i = 0; i < keys.size(); ++i) sorted.emplace(keys[i], i);
  std::vector<size_t> positions;
  for (const auto& [key, position] : sorted) positions.push_back(position);
  return positions;
}

// ONNX Runtime's maps are sorted by key, and of equal keys the first counts.
std::vector<size_t> KeyOrder(const Tensor& keys) {
  if (keys.type == ElementType::kString) return SortedPositions<std::string>(keys.strings);
  if (keys.type != ElementType::kInt64) {
    Fail(OrtErrorCode::kFail, "a map's keys are int64 or strings, not " + NameOf(keys.type));
  }
  return SortedPositions<int64_t>({static_cast<const int64_t*>(keys.data.get()), keys.count});
}

// The elements at `first` plus each position.
OrtValue Gather(const Tensor& source, std::span<const size_t> positions, size_t first = 0) {
  const int64_t shape[] = {static_cast<int64_t>(positions.size())};
  OrtValue result = NewTensor(DefaultAllocator(), source.type, shape);
  const size_t size = Bits(source.type) / CHAR_BIT;
  for (size_t i = 0; i < positions.size(); ++i) {
    if (source.type == ElementType::kString) {
      result.tensor->strings[i] = source.strings[first + positions[i]];
    } else {
      std::memcpy(static_cast<char*>(result.tensor->data.get()) + i * size,
                  static_cast<const char*>(source.data.get()) + (first + positions[i]) * size,
                  size);
    }
  }
  return result;
}

OrtValue CopyOf(const Tensor& source, OrtAllocator& allocator) {
  OrtValue copy = NewTensor(allocator, source.type, source.shape);
  copy.tensor->strings = source.strings;
  if (source.bytes > 0) std::memcpy(copy.tensor->data.get(), source.data.get(), source.bytes);
  return copy;
}

OrtValue NewMap(std::span<const OrtValue* const> parts) {
  using enum ONNXTensorElementDataType;
  if (parts.size() != 2) Fail(OrtErrorCode::kFail, "a map is made of its keys and its values");
  const Tensor& keys = TensorOf(*parts[0]);
  const Tensor& values = TensorOf(*parts[1]);
  if (keys.shape.size() > 1 || values.shape.size() > 1 || keys.count != values.count) {
    Fail(OrtErrorCode::kFail, "a map's keys are " + ShapeText(keys.shape) + " and its values " +
                                  ShapeText(values.shape) + ", not two lists of one length");
  }
  const ElementType type = values.type;
  if (type != kFloat && type != kDouble && type != kInt64 && type != kString) {
    Fail(OrtErrorCode::kFail, "a map's values cannot be " + NameOf(type));
  }
  const std::vector<size_t> order = KeyOrder(keys);
  return ContainerValue(MapType(keys.type, type), {Gather(keys, order), Gather(values, order)});
}

OrtTypeInfo TypeAsElement(const OrtValue& value) {
  if (value.tensor != nullptr) return {.tensor = {.type = value.tensor->type}};
  if (ContainerOf(value).type.kind != ONNXType::kMap) {
    Fail(OrtErrorCode::kFail, "a sequence holds tensors or maps, not sequences");
  }
  return value.container->type;
}

OrtValue NewSequence(std::span<const OrtValue* const> elements) {
  const OrtTypeInfo type = TypeAsElement(*elements[0]);
  std::vector<OrtValue> parts;
  for (const OrtValue* element : elements) {
    const OrtTypeInfo own = TypeAsElement(*element);
    if (own.kind != type.kind || own.tensor.type != type.tensor.type ||
        own.map.key != type.map.key || own.map.value != type.map.value) {
      Fail(OrtErrorCode::kFail, "the elements of a sequence must have one type");
    }
    parts.push_back(*element);
  }
  return ContainerValue(SequenceType(type), std::move(parts));
}

}  // namespace

OrtValue ZipMap(const Tensor& keys, const Tensor& scores) {
  const OrtTypeInfo type = MapType(keys.type, scores.type);
  if (scores.shape.empty() || std::cmp_not_equal(scores.shape.back(), keys.count)) {
    Reject("ZipMap has " + std::to_string(keys.count) + " keys for " + ShapeText(scores.shape));
  }
  const std::vector<size_t> order = KeyOrder(keys);
  const OrtValue sorted_keys = Gather(keys, order);
  std::vector<OrtValue> maps;
  for (size_t first = 0; first < scores.count; first += keys.count) {
    maps.push_back(ContainerValue(type, {sorted_keys, Gather(scores, order, first)}));
  }
  return ContainerValue(SequenceType(type), std::move(maps));
}

void CreateValue(const OrtValue* const* parts, size_t count, ONNXType kind, OrtValue*& out) {
  const std::span given = ArrayOf(parts, count);
  if (given.empty()) Fail(OrtErrorCode::kFail, "CreateValue needs at least one value");
  if (std::ranges::count(given, nullptr) > 0) Reject("a value for CreateValue is null");
  if (kind != ONNXType::kMap && kind != ONNXType::kSequence) {
    Fail(OrtErrorCode::kFail, "CreateValue makes only sequences and maps");
  }
  out = new OrtValue(kind == ONNXType::kMap ? NewMap(given) : NewSequence(given));
}

void GetValueCount(const OrtValue& value, size_t& out) { out = ContainerOf(value).parts.size(); }

void GetValue(const OrtValue& value, int index, OrtAllocator* allocator, OrtValue*& out) {
  const std::vector<OrtValue>& parts = ContainerOf(value).parts;
  if (index < 0 || std::cmp_greater_equal(index, parts.size())) {
    Fail(OrtErrorCode::kFail, "there is no value " + std::to_string(index) + ": the count is " +
                                  std::to_string(parts.size()));
  }
  const OrtValue& part = parts[index];
  if (allocator == nullptr) allocator = &DefaultAllocator();
  out = new OrtValue(part.tensor != nullptr ? CopyOf(*part.tensor, *allocator) : part);
}

}  // namespace strop::ort
