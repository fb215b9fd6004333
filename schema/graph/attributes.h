#pragma once

#include <memory>
#include <string>
#include <utility>
#include <variant>
#include <vector>

#include "schema/tensor/tensor.h"

namespace strop {

class CustomOperator;
class Graph;

// A subgraph is closed: whatever it needs from outside is one of its inputs.
using Attribute =
    std::variant<int64_t, float, std::string, Dims, std::vector<float>, std::vector<std::string>,
                 Tensor, std::shared_ptr<const Graph>, std::shared_ptr<const CustomOperator>>;

// In the order of Attribute's alternatives.
enum class AttributeKind : uint8_t {
  kInt,
  kFloat,
  kString,
  kInts,
  kFloats,
  kStrings,
  kTensor,
  kGraph,
  kCustomOperator
};

inline AttributeKind KindOf(const Attribute& value) {
  return static_cast<AttributeKind>(value.index());
}

// A node's attributes, sorted by name. Adding a node checks them against its operator and fills in
// the defaults, so the getters need no fallback. They never allocate.
class Attributes {
 public:
  using Entry = std::pair<std::string, Attribute>;

  Attributes() = default;
  Attributes(std::initializer_list<Entry> entries);

  void Set(absl::string_view name, Attribute value);
  void Erase(absl::string_view name);
  const Attribute* Find(absl::string_view name) const;
  bool Has(absl::string_view name) const { return Find(name) != nullptr; }

  // The attribute must be present, and of this kind.
  template <typename T>
  const T& Get(absl::string_view name) const {
    return std::get<T>(At(name));
  }
  int64_t Int(absl::string_view name) const { return Get<int64_t>(name); }
  bool Flag(absl::string_view name) const { return Int(name) != 0; }
  float Float(absl::string_view name) const { return Get<float>(name); }
  const std::string& String(absl::string_view name) const { return Get<std::string>(name); }
  const Dims& Ints(absl::string_view name) const { return Get<Dims>(name); }

  auto begin() const { return entries_.begin(); }
  auto end() const { return entries_.end(); }

  // Bytes that are equal exactly when the attributes are; subgraphs count by identity.
  std::string Key() const;

 private:
  const Attribute& At(absl::string_view name) const;

  std::vector<Entry> entries_;
};

std::string AttributeText(const Attribute& value);

}  // namespace strop
