#include "optimizer/passes/quantized/accumulator_bound.h"

#include <algorithm>
#include <limits>

#include "schema/ops/activation.h"
#include "schema/ops/matrix.h"
#include "schema/ops/quantized/quantized.h"
#include "schema/ops/quantized/split_k.h"

namespace strop {
namespace {

// How far stored numbers can lie from their zero point.
struct CentredRange {
  double below;
  double above;

  static CentredRange Of(const Value& stored, double zero_point) {
    const Saturation range = Saturation::Of(stored.type.element);
    return {zero_point - range.min, range.max - zero_point};
  }
  double largest() const { return std::max(below, above); }
};

double TermsPerSum(const Node& layer) {
  constexpr double kAnyNumber = std::numeric_limits<double>::infinity();
  const Value& weights = *layer.input(kWeightsInput);
  if (layer.Is(op::kMatMul)) {
    const std::optional<int64_t> depth = MatMulDepth(*layer.input(0), weights);
    return depth ? static_cast<double>(*depth) : kAnyNumber;
  }
  Shape summed = *weights.type.shape;
  summed.erase(summed.begin() + ChannelAxes::Of(layer).weights);
  const Dim terms = Product(summed);
  return terms.is_constant() ? static_cast<double>(terms.value()) : kAnyNumber;
}

// The bound from the actual weights. The worst input is at one end of its range where a weight is
// positive, and at the other end elsewhere. Batches and groups that share an index of `axis` are
// summed together, which only loosens the bound.
double LargestSumOfConstants(const CentredRange& x, const DequantizedChannels& weights,
                             int64_t axis) {
  const Tensor stored = weights.stored->constant.Load();
  const int64_t channels = axis < 0 ? 1 : stored.dims()[axis];
  const int64_t inner = ElementCount(DimSpan(stored.dims()).subspan(axis + 1));
  const ElementReader<double> w = stored.Read<double>();
  std::vector<CentredRange> totals(channels);
  for (int64_t i = 0, count = stored.count(); i < count;) {
    for (int64_t channel = 0; channel < channels; ++channel) {
      const double zero_point = weights.zero_points[weights.zero_points.size() > 1 ? channel : 0];
      for (const int64_t end = i + inner; i < end; ++i) {
        const double centred = w[i] - zero_point;
        totals[channel].below += std::max(-centred, 0.0);
        totals[channel].above += std::max(centred, 0.0);
      }
    }
  }
  double largest = 0;
  for (const CentredRange& total : totals) {
    largest = std::max({largest, total.above * x.above + total.below * x.below,
                        total.above * x.below + total.below * x.above});
  }
  return largest;
}

}  // namespace

double LargestSum(const Node& layer, const Dequantized& x, const DequantizedChannels& weights) {
  const CentredRange input = CentredRange::Of(*x.stored, x.zero_point);
  double largest_weight = 0;
  for (const double zero_point : weights.zero_points) {
    largest_weight =
        std::max(largest_weight, CentredRange::Of(*weights.stored, zero_point).largest());
  }
  const double by_types = TermsPerSum(layer) * input.largest() * largest_weight;
  // Reading the weights is slow, and needless if the types alone leave half of an int32 for the
  // bias.
  if (by_types <= 0x1p30 || !weights.stored->constant) return by_types;
  return std::min(by_types, LargestSumOfConstants(input, weights, ChannelAxes::Of(layer).weights));
}

}  // namespace strop
