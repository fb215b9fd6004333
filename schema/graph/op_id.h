// Operators are known by identifier. Names are for files and messages only.
#pragma once

#include <cstdint>
#include <initializer_list>

#include "absl/strings/string_view.h"

namespace strop {

// Says that from this opset on, ONNX has the operator with just the same inputs and attributes. The
// importer then takes such nodes as they stand, and needs no entry of its own for them.
struct OnnxSince {
  uint8_t opset = 0;
};

// The part of Op that does not depend on its parameters. Its address is the operator's identity.
class OpName {
 public:
  // The name is stored in .strop files, so it never changes.
  constexpr explicit OpName(absl::string_view name, OnnxSince since = {})
      : size_(name.size()), onnx_opset_(since.opset) {
    for (size_t i = 0; i < name.size(); ++i) name_[i] = name[i];
  }
  OpName(const OpName&) = delete;
  OpName& operator=(const OpName&) = delete;

  constexpr absl::string_view name() const { return {name_, size_}; }
  // 0 unless it is declared with OnnxSince.
  constexpr int onnx_opset() const { return onnx_opset_; }

 private:
  // In place, since a pointer would need relocating whenever the library is loaded.
  char name_[30] = {};
  uint8_t size_;
  uint8_t onnx_opset_;
};

struct NoParams;

// Declares an operator, and the struct of its parameters (see params.h):
//
//   inline constexpr Op<GatherParams> kGather("Gather", OnnxSince{1});
template <typename P = NoParams>
struct Op : OpName {
  using OpName::OpName;
};

// Any operator, as a value that is cheap to copy and compare.
class OpId {
 public:
  // None.
  constexpr OpId() = default;
  constexpr OpId(const OpName& op) : op_(&op) {}  // NOLINT(google-explicit-constructor)

  constexpr absl::string_view name() const { return op_->name(); }
  constexpr int onnx_opset() const { return op_->onnx_opset(); }
  constexpr explicit operator bool() const { return op_ != nullptr; }
  friend constexpr bool operator==(OpId a, OpId b) = default;

 private:
  const OpName* op_ = nullptr;
};

// For loops over operators whose parameters differ in type.
using OpIds = std::initializer_list<OpId>;

}  // namespace strop
