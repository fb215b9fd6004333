// An operator's parameters are a plain struct, whose `Describe` ties each member to the attribute
// that holds it in files:
//
//   struct TopKParams {
//     int64_t axis = -1;
//     bool largest = true;
//
//     void Describe(Fields& fields) {
//       fields.Add("axis", axis);
//       fields.Add("largest", largest);
//     }
//   };
//
// Reading, checking, saving, printing and comparing all follow from that one description.
#pragma once

#include <memory>
#include <optional>
#include <string>
#include <type_traits>
#include <utility>
#include <vector>

#include "absl/container/inlined_vector.h"
#include "absl/functional/function_ref.h"

#include "schema/graph/attribute_codec.h"
#include "schema/graph/attributes.h"

namespace strop {

// Its address tells types apart, also in builds without RTTI.
template <typename T>
inline constexpr char kTypeTag = 0;

// One member of a parameter struct, and its attribute.
struct Field {
  absl::string_view name;
  const FieldCodec* codec = nullptr;
  void* member = nullptr;
  bool required = false;
  // If set, the attribute is there exactly when this is true.
  bool* present = nullptr;
  // For an enum, the name of each of its values.
  absl::Span<const absl::string_view> choices;

  AttributeKind kind() const { return codec->kind; }
  template <typename T>
  bool Holds() const {
    return codec == &kFieldCodec<T>;
  }
  // Nothing for an optional attribute that is absent.
  std::optional<Attribute> value() const;
};

// The description of one parameter struct, whose members it points at.
class Fields {
 public:
  // The member's initializer is the attribute's default, and a std::optional has none.
  template <typename T>
  void Add(absl::string_view name, T& member) {
    Append(name, kFieldCodec<T>, &member, /*required=*/false, nullptr);
  }
  // For an attribute without a default. `Codec` is only for a member that takes several.
  template <typename Codec = void, typename T>
  void Require(absl::string_view name, T& member) {
    using Chosen = std::conditional_t<std::is_void_v<Codec>, AttributeCodec<T>, Codec>;
    Append(name, kFieldCodec<T, Chosen>, &member, /*required=*/true, nullptr);
  }
  // Attributes that share a `present` flag come all together, or not at all.
  template <typename T>
  void AddIf(bool& present, absl::string_view name, T& member) {
    Append(name, kFieldCodec<T>, &member, /*required=*/false, &present);
  }
  // An enum that is stored by name. `choices` are in the enum's order, and static.
  template <typename Enum>
  void OneOf(absl::string_view name, Enum& member, absl::Span<const absl::string_view> choices,
             bool required = false) {
    static_assert(std::is_same_v<std::underlying_type_t<Enum>, uint8_t>);
    AppendEnum(name, &member, choices, required);
  }
  // A struct that several operators' parameters share. Params::Get finds it by its type.
  template <typename Part>
  void Include(Part& part) {
    AppendPart(&kTypeTag<Part>, &part);
    part.Describe(*this);
  }

  auto begin() const { return fields_.begin(); }
  auto end() const { return fields_.end(); }
  // Null if there is none.
  const Field* Find(absl::string_view name) const;

  // The structs that it includes, each after the tag of its type.
  using Parts = absl::InlinedVector<std::pair<const void*, void*>, 4>;
  const Parts& parts() const { return parts_; }

 private:
  static constexpr size_t kInlineFields = 16;

  void Append(absl::string_view name, const FieldCodec& codec, void* member, bool required,
              bool* present);
  void AppendEnum(absl::string_view name, void* member, absl::Span<const absl::string_view> choices,
                  bool required);
  void AppendPart(const void* tag, void* part);

  absl::InlinedVector<Field, kInlineFields> fields_;
  Parts parts_;
};

struct NoParams {
  void Describe(Fields& /*fields*/) {}
};

// What Params needs to know of a struct, to hold it without its type.
struct ParamsType {
  // kCopy returns a new struct, with the defaults if `params` is null.
  enum class Action : uint8_t { kCopy, kDestroy, kDescribe };

  const void* tag;
  // One function for all three, as in std::any, which keeps the run-only library small.
  void* (*manage)(Action action, void* params, Fields* fields);
};

template <typename P>
void* ManageParams(ParamsType::Action action, void* untyped, Fields* fields) {
  auto* params = static_cast<P*>(untyped);
  switch (action) {
    case ParamsType::Action::kCopy:
      return params != nullptr ? new P(*params) : new P();
    case ParamsType::Action::kDestroy:
      delete params;
      break;
    case ParamsType::Action::kDescribe:
      params->Describe(*fields);
      break;
  }
  return nullptr;
}

template <typename P>
inline constexpr ParamsType kParamsType = {&kTypeTag<P>, ManageParams<P>};

// The parameters of a node, whatever its operator. Copies share the struct until one is edited.
class Params {
 public:
  // Holds nothing. A node that is added with these gets its operator's defaults.
  Params() = default;
  template <typename P>
  requires requires(P& params, Fields& fields) { params.Describe(fields); }
  explicit Params(const P& params) : Params(kParamsType<P>, &params) {}
  static Params Defaults(const ParamsType& type) { return {type, nullptr}; }
  // Refuses an attribute that is unknown, missing, of the wrong kind or not among its choices.
  static absl::StatusOr<Params> FromAttributes(const ParamsType& type, const Attributes& attrs);

  const ParamsType* type() const { return type_; }

  // The struct itself, or a part that it includes. These never allocate. Find gives null where
  // there is none, and Get requires that there is.
  template <typename Part>
  const Part* Find() const {
    return static_cast<const Part*>(FindPart(&kTypeTag<Part>));
  }
  template <typename Part>
  const Part& Get() const {
    return *static_cast<const Part*>(GetPart(&kTypeTag<Part>));
  }
  // As Get, in a copy that only this object has. The reference lasts until it is copied or edited.
  template <typename Part>
  Part& Edit() {
    *this = Params(*type_, FindPart(type_->tag));
    return *static_cast<Part*>(GetPart(&kTypeTag<Part>));
  }

  // Only for reading, and valid as long as this object.
  Fields fields() const;
  Attributes ToAttributes() const;
  // Bytes that are equal exactly when two parameters of one type are. Subgraphs count by identity.
  std::string Key() const;

 private:
  Params(const ParamsType& type, const void* source);
  void* FindPart(const void* tag) const;
  void* GetPart(const void* tag) const;

  struct Held;

  const ParamsType* type_ = nullptr;
  // Null for NoParams.
  std::shared_ptr<const Held> held_;
};

}  // namespace strop
