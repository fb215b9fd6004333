#include "runtime/diagnosis/value_fit.h"

#include <algorithm>
#include <cmath>
#include <cstring>
#include <limits>
#include <random>

#include "schema/ops/quantized/quantized.h"

namespace strop {
namespace {

constexpr int64_t kSampledElements = 4096;
// Any scale and zero point fit fewer.
constexpr int64_t kFewestFittedElements = 4;

// Over pairs of a real x and a stored q.
struct PairSums {
  double count = 0;
  double x = 0;
  double q = 0;
  double xx = 0;
  double xq = 0;

  void Add(double real, double stored) {
    count += 1;
    x += real;
    q += stored;
    xx += real * real;
    xq += real * stored;
  }
  // The sum of the squares of x less its mean.
  double Spread() const { return count > 0 ? xx - x * x / count : 0; }
};

}  // namespace

Tensor ValueFit::Apply(const Tensor& stored) const {
  Tensor real = Tensor::Allocate(DataType::kF32, stored.dims());
  auto* const numbers = real.mutable_data<float>();
  const ElementReader<double> values = stored.Read<double>();
  for (int64_t i = 0, count = stored.count(); i < count; ++i) {
    numbers[i] = static_cast<float>(scale * (values[i] - zero_point));
  }
  return real;
}

ValueFit FitValues(const Tensor& real, const Tensor& stored, std::optional<int> zero_point) {
  if (!kQuantizedTypes.Contains(stored.type())) return {};
  const Saturation limits = Saturation::Of(stored.type());
  const ElementReader<double> reals = real.Read<double>();
  const ElementReader<double> storeds = stored.Read<double>();
  PairSums all;
  // Clipping is an error to report, and must not bend the fit.
  PairSums unclipped;
  for (int64_t i = 0, count = real.count(); i < count; ++i) {
    const double x = reals[i];
    const double q = storeds[i];
    if (!std::isfinite(x)) continue;
    all.Add(x, q);
    if (q > limits.min && q < limits.max) unclipped.Add(x, q);
  }
  const bool has_enough = unclipped.count >= kFewestFittedElements && unclipped.Spread() > 0;
  const PairSums& sums = has_enough ? unclipped : all;
  if (sums.Spread() <= 0) return {.scale = 0};
  // Least squares of q over x, since the rounding is in q.
  const double slope = (sums.xq - sums.x * sums.q / sums.count) / sums.Spread();
  const double zero = zero_point ? *zero_point : std::round((sums.q - slope * sums.x) / sums.count);
  const double steps_per_unit = (sums.xq - zero * sums.x) / sums.xx;
  return {steps_per_unit > 0 ? 1 / steps_per_unit : 0, zero};
}

double Mismatch(const Tensor& real, const Tensor& stored, std::optional<int> zero_point,
                bool forgives_clipping) {
  constexpr double kInfinite = std::numeric_limits<double>::infinity();
  if (!IsFloat(stored.type()) && stored.count() < kFewestFittedElements) return kInfinite;
  const ValueFit fit = FitValues(real, stored, zero_point);
  const ElementReader<double> reals = real.Read<double>();
  const ElementReader<double> storeds = stored.Read<double>();
  double least = -kInfinite;
  double most = kInfinite;
  if (forgives_clipping && kQuantizedTypes.Contains(stored.type())) {
    const Saturation limits = Saturation::Of(stored.type());
    least = fit.scale * (limits.min - fit.zero_point);
    most = fit.scale * (limits.max - fit.zero_point);
  }
  PairSums sums;
  double squares = 0;
  for (int64_t i = 0, count = real.count(); i < count; ++i) {
    if (!std::isfinite(reals[i])) continue;
    const double x = std::clamp(reals[i], least, most);
    const double error = fit.scale * (storeds[i] - fit.zero_point) - x;
    sums.Add(x, 0);
    squares += error * error;
  }
  return sums.Spread() > 0 && !std::isnan(squares) ? std::sqrt(squares / sums.Spread()) : kInfinite;
}

Tensor SampleOf(const Tensor& tensor) {
  const int64_t count = tensor.count();
  if (count <= kSampledElements) return tensor.Reshaped({count});
  Tensor sample = Tensor::Allocate(tensor.type(), {kSampledElements});
  const size_t size = SizeOf(tensor.type());
  // A fixed stride could keep meeting one channel or column.
  std::mt19937_64 random(count);
  for (int64_t i = 0; i < kSampledElements; ++i) {
    std::memcpy(sample.mutable_data<std::byte>() + i * size,
                tensor.data<std::byte>() + random() % count * size, size);
  }
  return sample;
}

}  // namespace strop
