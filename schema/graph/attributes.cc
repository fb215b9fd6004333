#include "schema/graph/attributes.h"

#include <algorithm>

#include "absl/strings/str_join.h"

namespace strop {
namespace {

// Floats count by their bits: printing would merge neighbours, and NaN must equal itself.
struct KeyWriter {
  void Append(const void* data, size_t size) const {
    absl::StrAppend(&key, size, ":", absl::string_view(static_cast<const char*>(data), size));
  }
  void operator()(int64_t value) const { Append(&value, sizeof value); }
  void operator()(float value) const { Append(&value, sizeof value); }
  void operator()(const std::string& text) const { Append(text.data(), text.size()); }
  void operator()(const Tensor& tensor) const {
    (*this)(static_cast<int64_t>(tensor.type()));
    (*this)(tensor.dims());
    Append(tensor.data(), tensor.bytes().size());
  }
  template <typename T>
  void operator()(const std::shared_ptr<T>& object) const {
    (*this)(static_cast<int64_t>(reinterpret_cast<intptr_t>(object.get())));
  }
  template <typename List>
  void operator()(const List& list) const {
    absl::StrAppend(&key, "[", list.size(), "]");
    if constexpr (std::is_arithmetic_v<typename List::value_type>) {
      Append(list.data(), list.size() * sizeof(typename List::value_type));
    } else {
      for (const auto& item : list) (*this)(item);
    }
  }

  std::string& key;
};

struct AttributePrinter {
  std::string operator()(int64_t value) const { return absl::StrCat(value); }
  std::string operator()(float value) const { return absl::StrCat(value); }
  std::string operator()(const std::string& text) const { return Quoted(text); }
  std::string operator()(const Tensor& tensor) const {
    return absl::StrCat(NameOf(tensor.type()), " ", ToString(tensor.dims()));
  }
  std::string operator()(const std::shared_ptr<const Graph>&) const { return "graph"; }
  std::string operator()(const std::shared_ptr<const CustomOperator>&) const { return "custom"; }
  template <typename List>
  std::string operator()(const List& list) const {
    const auto print = [this](std::string* text, const auto& item) { *text += (*this)(item); };
    return absl::StrCat("[", absl::StrJoin(list, ",", print), "]");
  }
};

}  // namespace

Attributes::Attributes(std::initializer_list<Entry> entries) {
  for (const auto& [name, value] : entries) Set(name, value);
}

void Attributes::Set(absl::string_view name, Attribute value) {
  const auto place = std::find_if(entries_.begin(), entries_.end(),
                                  [&](const Entry& entry) { return entry.first >= name; });
  if (place != entries_.end() && place->first == name) {
    place->second = std::move(value);
  } else {
    entries_.emplace(place, std::string(name), std::move(value));
  }
}

void Attributes::Erase(absl::string_view name) {
  std::erase_if(entries_, [&](const Entry& entry) { return entry.first == name; });
}

const Attribute* Attributes::Find(absl::string_view name) const {
  for (const Entry& entry : entries_) {
    if (entry.first == name) return &entry.second;
  }
  return nullptr;
}

void AppendKey(const Attribute& value, std::string& key) { std::visit(KeyWriter{key}, value); }

std::string AttributeText(const Attribute& value) { return std::visit(AttributePrinter{}, value); }

}  // namespace strop
