#include "runtime/json/json.h"

#include "nlohmann/json.hpp"

namespace strop {

Json::Json() : value_(std::make_shared<nlohmann::ordered_json>()) {}
Json::Json(const std::string& text) : Json() { *value_ = text; }
Json::Json(double number) : Json() { *value_ = number; }

Json Json::Integer(int64_t number) {
  Json json;
  *json.value_ = number;
  return json;
}

Json Json::Boolean(bool truth) {
  Json json;
  *json.value_ = truth;
  return json;
}

Json Json::Object(std::initializer_list<std::pair<const char*, Json>> members) {
  Json json;
  *json.value_ = nlohmann::ordered_json::object();
  for (const auto& [key, value] : members) json.Set(key, value);
  return json;
}

Json Json::Array() {
  Json json;
  *json.value_ = nlohmann::ordered_json::array();
  return json;
}

void Json::Set(const std::string& key, const Json& value) { (*value_)[key] = *value.value_; }
void Json::Append(const Json& value) { value_->push_back(*value.value_); }

std::string Json::Dump(int indent) const {
  // ASCII, so that no name can hold a control sequence for the terminal.
  return value_->dump(indent, ' ', /*ensure_ascii=*/true,
                      nlohmann::ordered_json::error_handler_t::replace);
}

std::string Json::ToText() const { return Dump(/*indent=*/2) + "\n"; }
std::string Json::ToCompactText() const { return Dump(/*indent=*/-1); }

}  // namespace strop
