// Dynamically quantized operators, on the shapes of their float forms.
#include <algorithm>
#include <cmath>

#include "schema/ops/quantized/dynamic.h"
#include "tests/kernels/samples.h"

namespace strop {
namespace {

struct ByteWeights {
  Tensor numbers;
  std::optional<Tensor> zero_points;
  // Roughly how far the numbers lie from their zero point.
  double spread;
};

// Small weights make long runs of 16-bit sums, and outliers and large ones would saturate those.
ByteWeights AnyByteWeights(Random& random, DimSpan dims, DimSpan zero_point_dims) {
  const DataType type = random.Chance() ? DataType::kI8 : DataType::kU8;
  const Saturation range = Saturation::Of(type);
  const bool has_zero_points = type == DataType::kU8 ? random.Chance(0.9) : random.Chance(0.4);
  const double middle = !has_zero_points  ? 0
                        : random.Chance() ? range.min + 128
                                          : static_cast<double>(random.Int(range.min, range.max));
  const auto spread = random.Pick<double>({3, 20, 64, 255});
  const auto around_middle = [&](DimSpan shape, double reach) {
    return random.Uniform(shape, std::max<double>(middle - reach, range.min),
                          std::min<double>(middle + reach, range.max), type);
  };
  ByteWeights weights{around_middle(dims, spread), std::nullopt, spread};
  if (has_zero_points)
    weights.zero_points = around_middle(zero_point_dims, random.Chance() ? 0 : 9);
  for (int64_t left = random.Int(-2, 3); left > 0; --left) {
    ElementWriter<double>(type, weights.numbers.mutable_data())
        .Set(random.Int(0, weights.numbers.count() - 1), random.Chance() ? range.min : range.max);
  }
  return weights;
}

// Now and then all of one sign, or all at one end of their range.
Tensor AnyActivations(Random& random, DimSpan dims) {
  const auto [low, high] = random.Pick<std::pair<double, double>>(
      {{-1, 1}, {-1, 1}, {-0.2, 1}, {0.5, 1}, {-1, -0.5}, {1, 1}, {0, 0}});
  return random.Uniform(dims, low, high);
}

Sample DynamicLayerSample(Random& random, Sample sample, bool convolves) {
  const Dims dims = sample.inputs[kWeightsInput]->dims();
  const int64_t channels = convolves ? dims[0] : dims.size() > 1 ? dims.back() : 1;
  const ByteWeights weights = AnyByteWeights(random, dims, {random.Chance() ? channels : 1});
  const double scale =
      static_cast<double>(channels) / static_cast<double>(ElementCount(dims)) / weights.spread;
  sample.inputs.resize(kWeightZeroPointInput + 1);
  sample.inputs[0] = AnyActivations(random, sample.inputs[0]->dims());
  sample.inputs[kWeightsInput] = weights.numbers;
  sample.inputs[kWeightScaleInput] =
      random.Uniform(random.Chance() ? Dims{channels} : Dims(), scale, 2 * scale);
  sample.inputs[kWeightZeroPointInput] = weights.zero_points;
  if (!sample.constants.empty()) {
    sample.constants.insert(sample.constants.end(), {kWeightScaleInput, kWeightZeroPointInput});
  }
  sample.attrs.Erase("activation_slopes");
  sample.attrs = AttributesOf(InputRanges{random.Chance(), random.Chance(0.3)}, sample.attrs);
  return sample;
}

Sample DynamicLstmSample(Random& random, Sample sample) {
  sample.inputs.resize(DynamicLstmParams::kZeroPointsOfR + 1);
  for (const Recurrence::Input input : {Recurrence::kW, Recurrence::kR}) {
    const Dims dims = sample.inputs[input]->dims();
    const Dims channels = {dims[0], dims[1]};
    const ByteWeights weights = AnyByteWeights(random, dims, channels);
    const double scale = (input == Recurrence::kW ? 0.2 : 0.05) / (weights.spread + 9);
    const int scales = DynamicLstmParams::ScalesOf(input);
    sample.inputs[input] = weights.numbers;
    sample.inputs[scales] = random.Uniform(channels, scale, 2 * scale);
    sample.inputs[scales + 1] = weights.zero_points;
    if (!sample.constants.empty()) sample.constants.push_back(scales + 1);
  }
  sample.attrs.Set("symmetric_range", random.Chance(0.3));
  // A state near a tie may round either way. That moves a gate by one step, of about 1/200, times a
  // weight of about 0.1.
  sample.tolerance = 1e-3;
  return sample;
}

}  // namespace

void AddDynamicSamplers(Samplers& samplers) {
  for (const std::string op : {"Conv", "MatMul"}) {
    samplers["DynamicQuantized" + op] = [floats = samplers.at(op), op](Random& random) {
      return DynamicLayerSample(random, floats(random), op == "Conv");
    };
  }
  samplers["DynamicQuantizedLSTM"] = [floats = samplers.at("LSTM")](Random& random) {
    return DynamicLstmSample(random, floats(random));
  };
  samplers["DynamicQuantizeLinear"] = [](Random& random) {
    const Dims dims = random.Chance(0.2) ? Dims{3, 7001} : random.Sizes(random.Int(0, 3), 1, 9);
    return Sample{.inputs = {AnyActivations(random, dims)}, .output_count = 3, .tolerance = 0};
  };
}

}  // namespace strop
