// Convolutions and pools in one to three dimensions.
#include "schema/ops/activation.h"
#include "schema/ops/squeeze_excite.h"
#include "tests/kernels/samples.h"

namespace strop {
namespace {

struct SampleWindow {
  Dims input;
  Dims kernel;
  Attributes attrs;
};

SampleWindow RandomWindow(Random& random, bool transposed) {
  const auto rank = random.Pick<int64_t>({1, 2, 2, 2, 3});
  const int64_t longest = rank == 1 ? 250 : rank == 2 ? 14 : 4;
  const bool pointwise = random.Chance(0.2);
  SampleWindow window{.kernel = random.Sizes(rank, 1, pointwise ? 1 : rank == 3 ? 3 : 5)};
  const Dims dilations = random.Sizes(rank, 1, random.Chance(0.25) ? 3 : 1);
  const int64_t extra_padding = random.Chance(0.1) ? 2 : 0;
  Dims pads(2 * rank);
  for (int64_t i = 0; i < rank; ++i) {
    const int64_t span = (window.kernel[i] - 1) * dilations[i] + 1;
    pads[i] = random.Int(0, window.kernel[i] - 1 + extra_padding);
    pads[rank + i] = random.Int(0, window.kernel[i] - 1 + extra_padding);
    window.input.push_back((transposed ? pads[i] + pads[rank + i] + 1 : span) +
                           random.Int(0, transposed ? longest / 2 : longest));
  }
  window.attrs = {{"strides", random.Sizes(rank, 1, random.Chance() ? 3 : 1)},
                  {"dilations", dilations}};
  if (random.Chance(0.3)) {
    window.attrs.Set("auto_pad", random.Pick<std::string>({"SAME_UPPER", "SAME_LOWER", "VALID"}));
  } else {
    window.attrs.Set("pads", pads);
  }
  return window;
}

// What networks mostly have, and kernels have paths of their own for.
SampleWindow UsualWindow(Random& random) {
  const auto side = random.Pick<int64_t>({3, 3, 3, 5});
  const auto stride = random.Pick<int64_t>({1, 1, 2});
  return {.input = {random.Int(side, 15), random.Int(side, 27)},
          .kernel = {side, side},
          .attrs = {{"strides", Dims{stride, stride}}, {"pads", random.Sizes(4, 0, side / 2)}}};
}

Dims WithFront(Dims dims, int64_t first, int64_t second) {
  dims.insert(dims.begin(), {first, second});
  return dims;
}

Sample ConvolutionSample(Random& random, bool transposed) {
  SampleWindow window = random.Chance(0.4) ? UsualWindow(random) : RandomWindow(random, transposed);
  const bool depthwise = random.Chance(0.3);
  const int64_t groups =
      depthwise ? random.Pick<int64_t>({2, 5, 16, 24}) : random.Pick<int64_t>({1, 1, 1, 2, 3});
  const int64_t group_in = depthwise ? 1 : random.Pick<int64_t>({1, 3, 4, 8, 16, 19});
  int64_t group_out = depthwise ? random.Pick<int64_t>({1, 1, 1, 2, 3, 4})
                                : random.Pick<int64_t>({1, 2, 3, 4, 5, 8, 16, 16, 21});
  if (groups == 1 && ElementCount(window.kernel) <= 3 && random.Chance(0.3)) group_out = 101;
  window.attrs.Set("group", groups);
  if (transposed && random.Chance(0.3)) {
    Dims output_padding = AttributeOf<Dims>(window.attrs, "strides");
    for (int64_t& padding : output_padding) padding = random.Int(0, padding - 1);
    window.attrs.Set("output_padding", output_padding);
  }
  const Dims weights = transposed ? WithFront(window.kernel, groups * group_in, group_out)
                                  : WithFront(window.kernel, groups * group_out, group_in);
  Sample sample{
      .inputs = {random.Uniform(WithFront(window.input, random.Int(1, 2), groups * group_in)),
                 random.Uniform(weights, -0.25, 0.25), std::nullopt},
      .attrs = window.attrs};
  if (random.Chance(0.7)) sample.inputs[kBiasInput] = random.Uniform({groups * group_out});
  if (random.Chance(0.9)) sample.constants = {kWeightsInput, kBiasInput};
  AddRandomEpilogue(transposed ? "ConvTranspose" : "Conv", random, sample);
  if (!sample.attrs.Has("activation") && random.Chance(0.6)) {
    const Tensor slopes = random.Uniform({groups * group_out});
    sample.attrs.Set("activation_slopes",
                     std::vector(slopes.data<float>(), slopes.data<float>() + slopes.count()));
  }
  return sample;
}

// A small square window, or now and then one so large that its sum is taken in parts.
SampleWindow UsualPoolWindow(Random& random) {
  const auto kernel = random.Pick<Dims>({{2, 2}, {3, 3}, {2, 2}, {3, 3}, {4, 300}});
  const int64_t stride = random.Int(1, 2);
  return {
      .input = {kernel[0] + random.Int(0, 3), kernel[1] + random.Int(0, kernel[1] > 3 ? 1 : 12)},
      .kernel = kernel,
      .attrs = {{"strides", Dims{stride, stride}}, {"pads", random.Sizes(4, 0, 1)}}};
}

Sample PoolSample(Random& random) {
  SampleWindow window = random.Chance(0.3) ? UsualPoolWindow(random) : RandomWindow(random, false);
  window.attrs.Set("kernel_shape", window.kernel);
  if (window.attrs.Has("pads")) window.attrs.Set("ceil_mode", random.Int(0, 1));
  // Apart, since compilers evaluate arguments in different orders.
  const auto channels = random.Pick<int64_t>({1, 3, 6, 16, 21, 64, 70});
  const Dims dims = WithFront(window.input, random.Int(1, 2), channels);
  // Mostly negative, so that padding taken for zeros would show, and with ties.
  Tensor input = random.Uniform(dims, -8, 1, DataType::kI32);
  return {.inputs = {TensorOf(DataType::kF32, dims, input.ToDoubles())}, .attrs = window.attrs};
}

Sample UnpoolSample(Random& random) {
  const Dims kernel = random.Sizes(2, 1, 3);
  const Dims dims = random.Sizes(4, 1, 5);
  const auto taps = static_cast<double>(ElementCount(kernel));
  return {.inputs = {random.Uniform(dims), random.Uniform(dims, -0.5, taps - 0.01)},
          .attrs = {{"kernel_shape", kernel}, {"strides", kernel}}};
}

// From one pixel to so many that their pieces are summed in two rounds.
Sample SqueezeExciteSample(Random& random) {
  const auto channels = random.Pick<int64_t>({1, 3, 8, 24, 64, 70, 150});
  const auto hidden = random.Pick<int64_t>({1, 2, 16, 70});
  const Dims picture = random.Chance(0.05) ? Dims{70, 61} : random.Sizes(random.Int(1, 3), 1, 11);
  const auto activation = [&] {
    const auto kind = random.Int(0, static_cast<int>(Activation::Kind::kGeluTanh));
    return Activation{static_cast<Activation::Kind>(kind), 0.25F, 0.5F};
  };
  return {.inputs = {random.Uniform(WithFront(picture, random.Int(1, 3), channels), -1, 2),
                     random.Uniform({hidden, channels}, -0.25, 0.25), random.Uniform({hidden}),
                     random.Uniform({channels, hidden}, -0.25, 0.25), random.Uniform({channels})},
          .attrs = AttributesOf(SqueezeExciteParams{{activation(), activation()}}),
          .constants = {1, 2, 3, 4}};
}

}  // namespace

void AddWindowSamplers(Samplers& samplers) {
  samplers["Conv"] = [](Random& random) { return ConvolutionSample(random, false); };
  samplers["ConvTranspose"] = [](Random& random) { return ConvolutionSample(random, true); };
  samplers["MaxPool"] = PoolSample;
  samplers["AveragePool"] = [](Random& random) {
    Sample sample = PoolSample(random);
    sample.attrs.Set("count_include_pad", random.Int(0, 1));
    return sample;
  };
  samplers["MaxPoolWithPlaces"] = [](Random& random) {
    Sample sample = PoolSample(random);
    sample.output_count = 2;
    return sample;
  };
  samplers["MaxUnpoolToPlaces"] = UnpoolSample;
  samplers["SqueezeExcite"] = SqueezeExciteSample;
}

}  // namespace strop
