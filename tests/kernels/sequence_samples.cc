#include "tests/kernels/samples.h"

namespace strop {
namespace {

Sample RecurrentSample(Random& random, int64_t gates) {
  const auto steps = random.Pick<int64_t>({1, 2, 5, 23});
  const auto batch = random.Pick<int64_t>({1, 1, 3, 9});
  const auto size = random.Pick<int64_t>({1, 6, 17});
  const auto hidden = random.Pick<int64_t>({1, 5, 16, 22});
  const auto direction = random.Pick<std::string>({"forward", "reverse", "bidirectional"});
  const int64_t directions = direction == "bidirectional" ? 2 : 1;
  const bool batch_first = random.Chance();
  const auto maybe = [&](const Dims& dims) {
    return random.Chance(0.6) ? std::optional(random.Uniform(dims, -0.5, 0.5)) : std::nullopt;
  };
  const Dims state =
      batch_first ? Dims{batch, directions, hidden} : Dims{directions, batch, hidden};
  Sample sample{
      .inputs = {random.Uniform(batch_first ? Dims{batch, steps, size} : Dims{steps, batch, size}),
                 random.Uniform({directions, gates * hidden, size}, -0.4, 0.4),
                 random.Uniform({directions, gates * hidden, hidden}, -0.2, 0.2),
                 maybe({directions, 2 * gates * hidden}), std::nullopt, maybe(state)},
      .attrs = {{"direction", direction}, {"layout", batch_first}},
      .output_count = static_cast<int>(random.Int(1, gates == 4 ? 3 : 2))};
  if (random.Chance(0.4)) {
    sample.inputs[4] = random.Uniform({batch}, 0, static_cast<double>(steps), DataType::kI32);
  }
  if (random.Chance(0.8)) sample.constants = {1, 2};
  if (random.Chance(0.3)) sample.attrs.Set("clip", 0.4F);
  if (steps < 10 && random.Chance(0.4)) {
    std::vector<std::string> names(directions * std::max<int64_t>(gates - 1, 1));
    for (std::string& name : names) {
      name = random.Pick<std::string>({"Sigmoid", "Tanh", "Relu", "HardSigmoid", "Softsign"});
    }
    sample.attrs.Set("activations", names);
  }
  if (gates == 3) sample.attrs.Set("linear_before_reset", random.Chance());
  if (gates == 4) {
    sample.inputs.insert(sample.inputs.end(), {maybe(state), maybe({directions, 3 * hidden})});
    sample.attrs.Set("input_forget", random.Chance(0.2));
    sample.attrs.Set("cell_clip", random.Pick<float>({0, 0, 0.25}));
  }
  return sample;
}

int64_t AnyTransformLength(Random& random) {
  return random.Pick<int64_t>({32, 45, 48, 64, 75, 90, 128, 400, 512});
}

Sample DftSample(Random& random) {
  const int64_t length = AnyTransformLength(random);
  const bool inverse = random.Chance(0.4);
  const bool onesided = random.Chance();
  const int64_t usual = inverse && onesided ? length / 2 + 1 : length;
  const int64_t parts = onesided ? (inverse ? 2 : 1) : random.Int(1, 2);
  const Dims dims = {random.Pick<int64_t>({1, 2, 5, 19}),
                     usual + random.Pick<int64_t>({0, 0, -9, 9}), random.Pick<int64_t>({1, 1, 3}),
                     parts};
  return {
      .inputs = {random.Uniform(dims), Tensor::Scalar(DataType::kI64, static_cast<double>(length)),
                 Tensor::Scalar(DataType::kI64, 1)},
      .attrs = {{"inverse", inverse}, {"onesided", onesided}},
      .constants = {1, 2}};
}

Sample StftSample(Random& random) {
  const int64_t length = AnyTransformLength(random);
  const int64_t step = random.Int(1, 160);
  const int64_t parts = random.Int(1, 2);
  const auto number = [](int64_t n) {
    return Tensor::Scalar(DataType::kI64, static_cast<double>(n));
  };
  return {.inputs = {random.Uniform({random.Int(1, 2), length + random.Int(0, 20 * step), parts}),
                     number(step),
                     random.Chance() ? std::optional(random.Uniform({length})) : std::nullopt,
                     number(length)},
          .attrs = {{"onesided", parts == 1 && random.Chance()}},
          .constants = {1, 3}};
}

}  // namespace

void AddSequenceSamplers(Samplers& samplers) {
  samplers["DFT"] = DftSample;
  samplers["STFT"] = StftSample;
  samplers["RNN"] = [](Random& random) { return RecurrentSample(random, 1); };
  samplers["GRU"] = [](Random& random) { return RecurrentSample(random, 3); };
  samplers["LSTM"] = [](Random& random) { return RecurrentSample(random, 4); };
}

}  // namespace strop
