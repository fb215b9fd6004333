// Protocol buffer fields, with the checks that protozero leaves to assertions.
//
// Everything here throws protozero::exception for bad bytes, and messages.cc alone calls it.
#pragma once

#include <cstdint>
#include <string>
#include <utility>

#include "absl/strings/string_view.h"
#include "protozero/pbf_reader.hpp"

namespace strop::onnx {

// Well-formed protocol buffers that are not what ONNX declares.
class MalformedMessage : public protozero::exception {
 public:
  explicit MalformedMessage(std::string reason) : reason_(std::move(reason)) {}
  const char* what() const noexcept override { return reason_.c_str(); }

 private:
  std::string reason_;
};

// Steps through the fields of one message. Those that nobody asks for are skipped.
class Fields {
 public:
  using WireType = protozero::pbf_wire_type;

  // `message` names the kind of message, for errors.
  Fields(absl::string_view bytes, const char* message)
      : reader_(bytes.data(), bytes.size()), message_(message) {}

  bool Next();
  uint32_t number() const { return number_; }

  int64_t Int() const;
  float Float() const;
  // A string, bytes or a nested message.
  absl::string_view View() const { return Payload(WireType::length_delimited); }
  // Part of a repeated number field. Writers may pack it or not, and even mix the two; one
  // unpacked number has the same bytes as a packed run of one.
  absl::string_view Run(WireType element) const;

 private:
  absl::string_view Payload(WireType expected) const;

  protozero::pbf_reader reader_;
  const char* message_;
  uint32_t number_ = 0;
  WireType wire_type_ = WireType::unknown;
  absl::string_view payload_;
};

// Calls `visit` with each number in a run of varints. Negative ones are not zigzag-encoded.
template <typename Visit>
void ForEachVarint(absl::string_view run, const Visit& visit) {
  const char* const end = run.data() + run.size();
  for (const char* next = run.data(); next != end;) {
    visit(static_cast<int64_t>(protozero::decode_varint(&next, end)));
  }
}

}  // namespace strop::onnx
