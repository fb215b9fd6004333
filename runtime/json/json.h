#pragma once

#include <concepts>
#include <cstdint>
#include <initializer_list>
#include <memory>
#include <string>
#include <utility>
#include <vector>

#include "nlohmann/json_fwd.hpp"

namespace strop {

// A JSON value. It keeps nlohmann-json, which is slow to compile, in one source file.
class Json {
 public:
  // NOLINTBEGIN(google-explicit-constructor)
  // Null.
  Json();
  Json(const std::string& text);
  Json(const char* text) : Json(std::string(text)) {}
  Json(double number);
  Json(std::same_as<bool> auto truth) : Json(Boolean(truth)) {}
  template <std::integral T>
  requires(!std::same_as<T, bool>) Json(T number) : Json(Integer(static_cast<int64_t>(number))) {}
  // NOLINTEND(google-explicit-constructor)

  static Json Object(std::initializer_list<std::pair<const char*, Json>> members = {});
  static Json Array();
  template <typename Range>
  static Json ArrayOf(const Range& items) {
    Json array = Array();
    for (const auto& item : items) array.Append(item);
    return array;
  }

  // Copies of a Json share these changes.
  void Set(const std::string& key, const Json& value);
  void SetAll(const Json& object);
  void Append(const Json& value);

  // For reading the reports that Strop itself writes: text that is not JSON, a missing key and a
  // value of another kind all throw.
  static Json Parse(const std::string& text);
  bool is_null() const;
  bool Has(const std::string& key) const;
  Json operator[](const std::string& key) const;
  // Of an array; null has none.
  std::vector<Json> Items() const;
  std::string AsText() const;
  // Null, which is how a number that is not finite was written, gives infinity.
  double AsNumber() const;
  int64_t AsInteger() const;
  bool AsBool() const;

  // Bytes that are not UTF-8 become U+FFFD, and numbers that are not finite become null.
  std::string ToText() const;
  // The same on one line, for programs.
  std::string ToCompactText() const;

 private:
  static Json Integer(int64_t number);
  static Json Boolean(bool truth);
  // A value inside this one.
  Json Part(nlohmann::ordered_json& part) const;
  std::string Dump(int indent) const;

  std::shared_ptr<nlohmann::ordered_json> value_;
};

}  // namespace strop
