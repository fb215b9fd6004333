#include "schema/tensor/tensor_type.h"

#include "absl/strings/str_join.h"

namespace strop {

Shape ToShape(DimSpan dims) { return {dims.begin(), dims.end()}; }

std::optional<Dims> ToDims(absl::Span<const Dim> shape) {
  Dims dims;
  for (const Dim& size : shape) {
    if (!size.is_constant()) return std::nullopt;
    dims.push_back(size.value());
  }
  return dims;
}

Dim Product(absl::Span<const Dim> shape) {
  // Constants are multiplied apart, since each product with a symbol builds a new expression.
  Dim constant = 1;
  Dim symbolic = 1;
  for (const Dim& size : shape) {
    Dim& product = size.is_constant() ? constant : symbolic;
    product = product * size;
  }
  return constant * symbolic;
}

std::string ToString(const Shape& shape) {
  if (const std::optional<Dims> dims = ToDims(shape)) return ToString(*dims);
  return absl::StrJoin(shape, " x ", [](std::string* text, const Dim& size) {
    *text += Printable(size.ToString());
  });
}

absl::Status CheckType(const TensorType& type) {
  if (!type.shape) return absl::OkStatus();
  Dims dims;
  for (const Dim& size : *type.shape) dims.push_back(size.is_constant() ? size.value() : 1);
  return CheckDims(type.element, dims);
}

std::string ToString(const TensorType& type) {
  return absl::StrCat(NameOf(type.element), " ",
                      type.shape ? ToString(*type.shape) : "of any shape");
}

}  // namespace strop
