#include "schema/graph/params.h"

#include <algorithm>
#include <array>
#include <stdexcept>

#include "absl/strings/str_join.h"

namespace strop {
namespace {

// In the order of AttributeKind.
constexpr std::array<absl::string_view, 9> kAttributeKindNames = {
    "an integer",        "a float",  "a string", "a list of integers", "a list of floats",
    "a list of strings", "a tensor", "a graph",  "a custom operator"};

// An enum is converted by its Field, which has the choices.
constexpr FieldCodec kEnumCodec = {AttributeKind::kString, nullptr, nullptr};

// The index of the string among the enum's choices, or their count if it is none of them.
size_t ChoiceIndex(const Field& field, const Attribute& value) {
  const absl::string_view text = std::get<std::string>(value);
  return std::ranges::find(field.choices, text) - field.choices.begin();
}

absl::Status CheckAttribute(const Field* field, absl::string_view name, const Attribute& value) {
  if (field == nullptr) return Unsupported("the attribute ", Quoted(name), " is not supported");
  if (KindOf(value) != field->kind()) {
    return Invalid("the attribute ", Quoted(name), " must be ",
                   kAttributeKindNames[static_cast<int>(field->kind())]);
  }
  if (!field->choices.empty() && ChoiceIndex(*field, value) == field->choices.size()) {
    return Unsupported(name, " is ", AttributeText(value), ", not one of ",
                       absl::StrJoin(field->choices, ", "));
  }
  return absl::OkStatus();
}

absl::Status DecodeField(const Field& field, const Attribute& value) {
  if (field.choices.empty()) return field.codec->decode(value, field.member);
  *static_cast<uint8_t*>(field.member) = static_cast<uint8_t>(ChoiceIndex(field, value));
  return absl::OkStatus();
}

}  // namespace

std::optional<Attribute> Field::value() const {
  if (present != nullptr && !*present) return std::nullopt;
  if (choices.empty()) return codec->encode(member);
  return std::string(choices[*static_cast<const uint8_t*>(member)]);
}

void Fields::Append(absl::string_view name, const FieldCodec& codec, void* member, bool required,
                    bool* present) {
  fields_.push_back({name, &codec, member, required, present});
}

void Fields::AppendEnum(absl::string_view name, void* member,
                        absl::Span<const absl::string_view> choices, bool required) {
  Append(name, kEnumCodec, member, required, nullptr);
  fields_.back().choices = choices;
}

void Fields::AppendPart(const void* tag, void* part) { parts_.emplace_back(tag, part); }

const Field* Fields::Find(absl::string_view name) const {
  const auto* found = std::ranges::find(fields_, name, &Field::name);
  return found == fields_.end() ? nullptr : found;
}

struct Params::Held {
  Held(const ParamsType& its_type, const void* source)
      : type(its_type),
        data(type.manage(ParamsType::Action::kCopy, const_cast<void*>(source), nullptr)) {}
  ~Held() { type.manage(ParamsType::Action::kDestroy, data, nullptr); }
  Held(const Held&) = delete;
  Held& operator=(const Held&) = delete;

  const ParamsType& type;
  void* data;
  // Kernels look these up whenever they bind, which is too often to describe the struct for.
  Fields::Parts parts;
};

Params::Params(const ParamsType& type, const void* source) : type_(&type) {
  // Most nodes have no parameters, and so need no memory for them.
  if (type.tag == &kTypeTag<NoParams>) return;
  const auto held = std::make_shared<Held>(type, source);
  held_ = held;
  held->parts = fields().parts();
}

absl::StatusOr<Params> Params::FromAttributes(const ParamsType& type, const Attributes& attrs) {
  Params params = Defaults(type);
  const Fields fields = params.fields();
  for (const auto& [name, value] : attrs) {
    const Field* field = fields.Find(name);
    STROP_RETURN_IF_ERROR(CheckAttribute(field, name, value));
    if (field->present != nullptr) *field->present = true;
  }
  for (const Field& field : fields) {
    const bool needed = field.required || (field.present != nullptr && *field.present);
    if (needed && !attrs.Has(field.name)) {
      return Invalid("the attribute ", Quoted(field.name), " is missing");
    }
  }
  for (const Field& field : fields) {
    const Attribute* value = attrs.Find(field.name);
    if (value == nullptr) continue;
    if (const absl::Status status = DecodeField(field, *value); !status.ok()) {
      return WithContext(status, absl::StrCat("the attribute ", Quoted(field.name)));
    }
  }
  return params;
}

Fields Params::fields() const {
  Fields fields;
  if (held_ != nullptr) type_->manage(ParamsType::Action::kDescribe, held_->data, &fields);
  return fields;
}

void* Params::FindPart(const void* tag) const {
  static constinit NoParams none;
  if (type_ != nullptr && type_->tag == tag) return held_ != nullptr ? held_->data : &none;
  if (held_ == nullptr) return nullptr;
  for (const auto& [part_tag, part] : held_->parts) {
    if (part_tag == tag) return part;
  }
  return nullptr;
}

void* Params::GetPart(const void* tag) const {
  void* part = FindPart(tag);
  if (part == nullptr) throw std::logic_error("the operator has no parameters of that type");
  return part;
}

Attributes Params::ToAttributes() const {
  Attributes attrs;
  for (const Field& field : fields()) {
    if (std::optional<Attribute> value = field.value()) attrs.Set(field.name, *std::move(value));
  }
  return attrs;
}

std::string Params::Key() const {
  std::string key;
  for (const Field& field : fields()) {
    if (const std::optional<Attribute> value = field.value()) AppendKey(*value, key);
    key += ';';
  }
  return key;
}

}  // namespace strop
