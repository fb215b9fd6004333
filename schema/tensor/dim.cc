#include "schema/tensor/dim.h"

#include <algorithm>
#include <limits>
#include <map>
#include <vector>

#include "absl/strings/str_cat.h"

#include "schema/tensor/broadcast_size.h"
#include "schema/tensor/dims.h"

namespace strop {
namespace {

// Longer expressions prove nothing useful, and would let a chain of nodes cost quadratic time.
constexpr size_t kLongestExpression = 400;

// A symbol, floor(numerator / denominator), or the size that several others broadcast to.
struct Factor {
  // Tells factors apart, whatever characters their names hold.
  std::string key;
  std::string symbol;
  Dim numerator;
  Dim denominator;
  // Sorted by key.
  std::vector<Dim> broadcast;

  bool is_floor() const { return denominator != 0; }
  friend bool operator==(const Factor& a, const Factor& b) { return a.key == b.key; }
  friend bool operator<(const Factor& a, const Factor& b) { return a.key < b.key; }
};

struct Term {
  int64_t coefficient = 0;
  std::vector<Factor> factors;  // Sorted.
};

using Terms = std::vector<Term>;

}  // namespace

struct Dim::Sum {
  Terms terms;  // Sorted by factors; none for an unknown value.
  std::string key;
};

struct DimAlgebra {
  static Terms TermsOf(const Dim& dim) {
    if (!dim.is_constant()) return dim.sum_->terms;
    return dim.value_ == 0 ? Terms{} : Terms{{dim.value_, {}}};
  }

  static std::string KeyOf(const Dim& dim) {
    return dim.is_constant() ? absl::StrCat(dim.value_) : dim.sum_->key;
  }

  static Dim FromTerms(Terms terms) {
    std::sort(terms.begin(), terms.end(),
              [](const Term& a, const Term& b) { return b.factors < a.factors; });
    Terms merged;
    for (Term& term : terms) {
      if (merged.empty() || merged.back().factors != term.factors) {
        merged.push_back(std::move(term));
      } else if (int64_t& sum = merged.back().coefficient;
                 __builtin_add_overflow(sum, term.coefficient, &sum)) {
        return Dim::Unknown();
      }
    }
    std::erase_if(merged, [](const Term& term) { return term.coefficient == 0; });
    if (merged.empty()) return 0;
    if (merged.front().factors.empty()) return merged.front().coefficient;

    std::string key;
    for (const Term& term : merged) {
      absl::StrAppend(&key, "+", term.coefficient);
      for (const Factor& factor : term.factors) absl::StrAppend(&key, "*", factor.key);
    }
    if (key.size() > kLongestExpression) return Dim::Unknown();
    Dim dim;
    dim.sum_ = std::make_shared<Dim::Sum>(Dim::Sum{std::move(merged), std::move(key)});
    return dim;
  }

  static Dim Floor(const Dim& numerator, const Dim& denominator) {
    const std::string key = absl::StrCat("(", KeyOf(numerator), "/", KeyOf(denominator), ")");
    return FromTerms({{1, {{key, "", numerator, denominator}}}});
  }

  // floor((d*q + r) / d) = q + floor(r / d)
  static Dim DivideByConstant(const Dim& dividend, int64_t divisor) {
    Terms quotient;
    Terms remainder;
    for (const Term& term : TermsOf(dividend)) {
      if (term.factors.empty()) {
        quotient.push_back({FloorDivide(term.coefficient, divisor), {}});
        const int64_t rest = term.coefficient % divisor;
        remainder.push_back({rest < 0 ? rest + divisor : rest, {}});
      } else if (term.coefficient % divisor == 0) {
        quotient.push_back({term.coefficient / divisor, term.factors});
      } else {
        remainder.push_back(term);
      }
    }
    const Dim rest = FromTerms(remainder);
    if (rest.is_constant()) return FromTerms(quotient);

    // floor((floor(x / a) + c) / d) = floor((x + a*c) / (a*d)), which keeps the sizes after a
    // chain of strided layers short.
    const Term& lead = rest.sum_->terms.front();
    const Dim offset = rest - FromTerms({lead});
    if (const Factor& inner = lead.factors.front();
        lead.coefficient == 1 && lead.factors.size() == 1 && offset.is_constant() &&
        inner.is_floor() && inner.denominator.is_constant()) {
      return FromTerms(quotient) +
             FloorDivide(inner.numerator + inner.denominator * offset, inner.denominator * divisor);
    }
    return FromTerms(quotient) + Floor(rest, divisor);
  }

  static Dim DivideBySymbols(const Dim& dividend, const Dim& divisor) {
    // Long division by the leading term; it succeeds if nothing remains.
    const Term& lead = divisor.sum_->terms.front();
    Terms quotient;
    for (const Term& term : TermsOf(dividend)) {
      if (!std::includes(term.factors.begin(), term.factors.end(), lead.factors.begin(),
                         lead.factors.end())) {
        continue;
      }
      Term& part = quotient.emplace_back(Term{term.coefficient, {}});
      std::set_difference(term.factors.begin(), term.factors.end(), lead.factors.begin(),
                          lead.factors.end(), std::back_inserter(part.factors));
    }
    const Dim scaled = FromTerms(quotient);
    if (scaled * divisor == dividend * lead.coefficient) {
      return FloorDivide(scaled, Dim(lead.coefficient));
    }
    return Floor(dividend, divisor);
  }

  static Dim Broadcast(const Dim& a, const Dim& b) {
    std::map<std::string, Dim> sizes;
    for (const Dim& size : {a, b}) {
      const Term& lead = size.sum_->terms.front();
      const bool is_broadcast = size.sum_->terms.size() == 1 && lead.coefficient == 1 &&
                                lead.factors.size() == 1 && !lead.factors[0].broadcast.empty();
      for (const Dim& part : is_broadcast ? lead.factors[0].broadcast : std::vector{size}) {
        sizes.emplace(KeyOf(part), part);
      }
    }
    Factor factor;
    for (const auto& [key, size] : sizes) {
      absl::StrAppend(&factor.key, "|", key);
      factor.broadcast.push_back(size);
    }
    factor.key = absl::StrCat("{", factor.key, "}");
    return FromTerms({{1, {factor}}});
  }
};

namespace {

Dim SubstituteIn(const Factor& factor, absl::FunctionRef<Dim(absl::string_view)> lookup) {
  if (factor.is_floor()) {
    return FloorDivide(factor.numerator.Substitute(lookup), factor.denominator.Substitute(lookup));
  }
  if (factor.broadcast.empty()) return lookup(factor.symbol);
  Dim size = 1;
  for (const Dim& part : factor.broadcast) size = BroadcastSize(size, part.Substitute(lookup));
  return size;
}

std::string FactorText(const Factor& factor) {
  if (factor.is_floor()) {
    return absl::StrCat("floor((", factor.numerator.ToString(), ")/(",
                        factor.denominator.ToString(), "))");
  }
  if (factor.broadcast.empty()) return factor.symbol;
  std::string text;
  for (const Dim& part : factor.broadcast) {
    absl::StrAppend(&text, text.empty() ? "broadcast(" : ",", part.ToString());
  }
  return text + ")";
}

}  // namespace

Dim BroadcastSize(const Dim& a, const Dim& b) {
  if (a == b || b == 1) return a;
  if (a == 1) return b;
  if (a.is_constant() || b.is_constant()) return a.is_constant() ? a : b;
  if (a.is_unknown() || b.is_unknown()) return Dim::Unknown();
  return DimAlgebra::Broadcast(a, b);
}

Dim Dim::Symbol(absl::string_view name) {
  const std::string key = absl::StrCat(name.size(), ":", name);
  return DimAlgebra::FromTerms({{1, {{key, std::string(name), 0, 0}}}});
}

Dim Dim::Unknown() {
  static const Sum& no_terms = *new Sum;
  Dim dim;
  dim.sum_ = std::shared_ptr<const Sum>(std::shared_ptr<void>(), &no_terms);
  return dim;
}

bool Dim::is_unknown() const { return sum_ != nullptr && sum_->terms.empty(); }

bool Dim::IsNonNegative() const {
  if (is_constant()) return value_ >= 0;
  const auto factor_is = [](const Factor& factor) {
    return factor.numerator.IsNonNegative() && factor.denominator.IsNonNegative();
  };
  return !is_unknown() && std::ranges::all_of(sum_->terms, [&](const Term& term) {
    return term.coefficient > 0 && std::ranges::all_of(term.factors, factor_is);
  });
}

Dim Dim::Substitute(absl::FunctionRef<Dim(absl::string_view)> lookup) const {
  if (is_constant() || is_unknown()) return *this;
  Dim sum = 0;
  for (const Term& term : sum_->terms) {
    Dim product = term.coefficient;
    for (const Factor& factor : term.factors) product = product * SubstituteIn(factor, lookup);
    sum = sum + product;
  }
  return sum;
}

std::string Dim::ToString() const {
  if (is_constant()) return absl::StrCat(value_);
  if (is_unknown()) return "?";
  std::string text;
  for (const Term& term : sum_->terms) {
    if (!text.empty() && term.coefficient > 0) text += "+";
    const char* separator = "";
    if (term.coefficient != 1 || term.factors.empty()) {
      absl::StrAppend(&text, term.coefficient);
      separator = "*";
    }
    for (const Factor& factor : term.factors) {
      absl::StrAppend(&text, separator, FactorText(factor));
      separator = "*";
    }
  }
  return text;
}

Dim operator+(const Dim& a, const Dim& b) {
  if (a.is_constant() && b.is_constant()) {
    int64_t sum = 0;
    return __builtin_add_overflow(a.value_, b.value_, &sum) ? Dim::Unknown() : sum;
  }
  if (a.is_unknown() || b.is_unknown()) return Dim::Unknown();
  if (a == 0) return b;
  if (b == 0) return a;
  Terms terms = DimAlgebra::TermsOf(a);
  for (Term& term : DimAlgebra::TermsOf(b)) terms.push_back(std::move(term));
  return DimAlgebra::FromTerms(std::move(terms));
}

Dim operator-(const Dim& a, const Dim& b) { return a + b * -1; }

Dim operator*(const Dim& a, const Dim& b) {
  if (a.is_constant() && b.is_constant()) {
    int64_t product = 0;
    return __builtin_mul_overflow(a.value_, b.value_, &product) ? Dim::Unknown() : product;
  }
  if (a.is_unknown() || b.is_unknown()) return Dim::Unknown();
  if (a == 1) return b;
  if (b == 1) return a;
  Terms terms;
  const Terms right = DimAlgebra::TermsOf(b);
  for (const Term& x : DimAlgebra::TermsOf(a)) {
    for (const Term& y : right) {
      Term& term = terms.emplace_back();
      if (__builtin_mul_overflow(x.coefficient, y.coefficient, &term.coefficient)) {
        return Dim::Unknown();
      }
      std::merge(x.factors.begin(), x.factors.end(), y.factors.begin(), y.factors.end(),
                 std::back_inserter(term.factors));
    }
  }
  return DimAlgebra::FromTerms(std::move(terms));
}

Dim FloorDivide(const Dim& a, const Dim& b) {
  if (a.is_unknown() || b.is_unknown() || b == 0) return Dim::Unknown();
  if (!b.is_constant()) return DimAlgebra::DivideBySymbols(a, b);
  if (b.value_ < 0) return FloorDivide(a * -1, b * -1);
  if (a.is_constant()) return FloorDivide(a.value_, b.value_);
  return b.value_ == 1 ? a : DimAlgebra::DivideByConstant(a, b.value_);
}

bool operator==(const Dim& a, const Dim& b) {
  if (a.is_constant() || b.is_constant()) {
    return a.is_constant() && b.is_constant() && a.value_ == b.value_;
  }
  return !a.is_unknown() && a.sum_->key == b.sum_->key;
}

bool Differ(const Dim& a, const Dim& b) {
  if (a.is_constant() && b.is_constant()) return a.value() != b.value();
  const Dim difference = a - b;
  return difference.is_constant() && difference.value() != 0;
}

Dim CeilDivide(const Dim& a, const Dim& b) { return FloorDivide(a + b - 1, b); }

}  // namespace strop
