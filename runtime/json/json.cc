#include "runtime/json/json.h"

#include <limits>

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
void Json::SetAll(const Json& object) { value_->update(*object.value_); }
void Json::Append(const Json& value) { value_->push_back(*value.value_); }

Json Json::Parse(const std::string& text) {
  Json json;
  *json.value_ = nlohmann::ordered_json::parse(text);
  return json;
}

Json Json::Part(nlohmann::ordered_json& part) const {
  Json json;
  json.value_ = std::shared_ptr<nlohmann::ordered_json>(value_, &part);
  return json;
}

bool Json::is_null() const { return value_->is_null(); }
bool Json::Has(const std::string& key) const { return value_->contains(key); }
Json Json::operator[](const std::string& key) const { return Part(value_->at(key)); }

std::vector<Json> Json::Items() const {
  std::vector<Json> items;
  for (nlohmann::ordered_json& item : *value_) items.push_back(Part(item));
  return items;
}

std::string Json::AsText() const { return value_->get<std::string>(); }
int64_t Json::AsInteger() const { return value_->get<int64_t>(); }
bool Json::AsBool() const { return value_->get<bool>(); }

double Json::AsNumber() const {
  return is_null() ? std::numeric_limits<double>::infinity() : value_->get<double>();
}

std::string Json::Dump(int indent) const {
  // ASCII, so that no name can hold a control sequence for the terminal.
  return value_->dump(indent, ' ', /*ensure_ascii=*/true,
                      nlohmann::ordered_json::error_handler_t::replace);
}

std::string Json::ToText() const { return Dump(/*indent=*/2) + "\n"; }
std::string Json::ToCompactText() const { return Dump(/*indent=*/-1); }

}  // namespace strop
