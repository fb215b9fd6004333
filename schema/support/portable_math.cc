#include "schema/support/portable_math.h"

#include <cmath>
#include <limits>
#include <numbers>

namespace strop::portable {
namespace {

// e^x - 1 for |x| < 0.35, where the last term is below 1e-17.
double SmallExpm1(double x) {
  double sum = 0;
  for (int term = 14; term > 0; --term) sum = x * (1.0 / term) * (1 + sum);
  return sum;
}

// Below it the series for erf is short, and above it the continued fraction for erfc.
constexpr double kErfcCrossover = 2;

}  // namespace

double Exp(double x) {
  constexpr double kOutOfRange = 750;
  if (std::isnan(x)) return x;
  if (std::abs(x) > kOutOfRange) return x > 0 ? std::numeric_limits<double>::infinity() : 0;
  // ln 2 in two parts, the first short enough that its multiples are exact.
  constexpr double kLn2High = 0x1.62e42feep-1;
  constexpr double kLn2Low = 0x1.a39ef35793c76p-33;
  const double halvings = std::floor(x * std::numbers::log2e + 0.5);
  return std::ldexp(1 + SmallExpm1(x - halvings * kLn2High - halvings * kLn2Low),
                    static_cast<int>(halvings));
}

double Expm1(double x) { return std::abs(x) < 0.35 ? SmallExpm1(x) : Exp(x) - 1; }

double Log(double x) {
  if (!(x > 0) || std::isinf(x)) return std::log(x);  // These results are fixed by the standard.
  int exponent = 0;
  double mantissa = std::frexp(x, &exponent);
  if (mantissa < 1 / std::numbers::sqrt2) {
    mantissa *= 2;
    --exponent;
  }
  // ln m = 2 * atanh((m - 1) / (m + 1))
  const double ratio = (mantissa - 1) / (mantissa + 1);
  double sum = 0;
  for (int odd = 23; odd > 0; odd -= 2) sum = 1.0 / odd + ratio * ratio * sum;
  return 2 * ratio * sum + exponent * std::numbers::ln2;
}

double Tanh(double x) {
  const double falling = Expm1(-2 * std::abs(x));
  return std::copysign(falling / (2 + falling), x);
}

double Erf(double x) {
  if (std::abs(x) > kErfcCrossover) return std::copysign(1 - Erfc(std::abs(x)), x);
  // A series whose terms all have one sign.
  double term = x;
  double sum = x;
  for (int odd = 3; std::abs(term) > 1e-17 * std::abs(sum); odd += 2) {
    term *= 2 * x * x / odd;
    sum += term;
  }
  return 2 * std::numbers::inv_sqrtpi * Exp(-x * x) * sum;
}

double Erfc(double x) {
  if (!(std::abs(x) > kErfcCrossover)) return 1 - Erf(x);
  if (x < 0) return 2 - Erfc(-x);
  double fraction = x;
  for (int depth = 60; depth > 0; --depth) fraction = x + depth / 2.0 / fraction;
  return std::numbers::inv_sqrtpi * Exp(-x * x) / fraction;
}

}  // namespace strop::portable
