#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <string>

#include "absl/functional/function_ref.h"
#include "absl/strings/string_view.h"

namespace strop {

// An integer that may depend on sizes not yet known: a constant, a sum of products of symbols and
// floor divisions, or unknown. Expressions are kept in one normal form. A result that overflows,
// divides by zero or grows too long is unknown.
class Dim {
 public:
  Dim(int64_t value = 0) : value_(value) {}  // NOLINT(google-explicit-constructor)
  // Symbols with one name are one size. A size is never negative.
  static Dim Symbol(absl::string_view name);
  static Dim Unknown();

  bool is_constant() const { return sum_ == nullptr; }
  bool is_unknown() const;
  // Requires is_constant().
  int64_t value() const { return value_; }
  // True only if it holds whatever the symbols are.
  bool IsNonNegative() const;

  // The value once each symbol has one.
  Dim Substitute(absl::FunctionRef<Dim(absl::string_view symbol)> lookup) const;
  // "224", "2*height+1", "?".
  std::string ToString() const;

  friend Dim operator+(const Dim& a, const Dim& b);
  friend Dim operator-(const Dim& a, const Dim& b);
  friend Dim operator*(const Dim& a, const Dim& b);
  // Symbols in the divisor cancel on the assumption that the divisor is not zero.
  friend Dim FloorDivide(const Dim& a, const Dim& b);

  // Provably equal. So `a != b` only means "may differ", and unknown equals nothing: to refuse a
  // model, ask Differ().
  friend bool operator==(const Dim& a, const Dim& b);

  struct Sum;

 private:
  friend struct DimAlgebra;
  int64_t value_ = 0;
  std::shared_ptr<const Sum> sum_;
};

// Provably different.
bool Differ(const Dim& a, const Dim& b);
// For a positive divisor.
Dim CeilDivide(const Dim& a, const Dim& b);

}  // namespace strop
