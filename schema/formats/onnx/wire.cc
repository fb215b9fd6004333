#include "schema/formats/onnx/wire.h"

#include <cstring>

#include "absl/strings/str_cat.h"

namespace strop::onnx {

bool Fields::Next() {
  if (!reader_.next()) return false;
  number_ = reader_.tag();
  wire_type_ = reader_.wire_type();
  const protozero::data_view rest = reader_.data();
  if (wire_type_ == WireType::length_delimited) {
    // protozero cuts a length down to 32 bits before it checks it.
    const char* start = rest.data();
    if (protozero::decode_varint(&start, rest.data() + rest.size()) > rest.size()) {
      throw protozero::end_of_buffer_exception();
    }
    const protozero::data_view view = reader_.get_view();
    payload_ = {view.data(), view.size()};
  } else {
    reader_.skip();
    payload_ = {rest.data(), rest.size() - reader_.length()};
  }
  return true;
}

absl::string_view Fields::Payload(WireType expected) const {
  if (wire_type_ != expected) {
    throw MalformedMessage(
        absl::StrCat("field ", number_, " of ", message_, " has the wrong wire type"));
  }
  return payload_;
}

int64_t Fields::Int() const {
  int64_t result = 0;
  ForEachVarint(Payload(WireType::varint), [&](int64_t value) { result = value; });
  return result;
}

float Fields::Float() const {
  float value = 0;
  std::memcpy(&value, Payload(WireType::fixed32).data(), sizeof(value));
  return value;
}

absl::string_view Fields::Run(WireType element) const {
  if (wire_type_ == element) return payload_;
  const absl::string_view run = View();
  const size_t width = element == WireType::fixed32   ? sizeof(uint32_t)
                       : element == WireType::fixed64 ? sizeof(uint64_t)
                                                      : 1;
  if (run.size() % width != 0) {
    throw MalformedMessage(
        absl::StrCat("field ", number_, " of ", message_, " ends within a number"));
  }
  return run;
}

}  // namespace strop::onnx
