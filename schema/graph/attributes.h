// Attributes are parameters as files hold them, by name. The graph itself has typed ones: params.h.
#pragma once

#include <memory>
#include <string>
#include <type_traits>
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

template <typename T, size_t kIndex = 0>
consteval AttributeKind KindOf() {
  if constexpr (std::is_same_v<T, std::variant_alternative_t<kIndex, Attribute>>) {
    return static_cast<AttributeKind>(kIndex);
  } else {
    return KindOf<T, kIndex + 1>();
  }
}

// Sorted by name.
class Attributes {
 public:
  using Entry = std::pair<std::string, Attribute>;

  Attributes() = default;
  Attributes(std::initializer_list<Entry> entries);

  void Set(absl::string_view name, Attribute value);
  void Erase(absl::string_view name);
  const Attribute* Find(absl::string_view name) const;
  bool Has(absl::string_view name) const { return Find(name) != nullptr; }

  auto begin() const { return entries_.begin(); }
  auto end() const { return entries_.end(); }

 private:
  std::vector<Entry> entries_;
};

std::string AttributeText(const Attribute& value);
// Appends bytes that are equal exactly when two values of one kind are.
void AppendKey(const Attribute& value, std::string& key);

}  // namespace strop
