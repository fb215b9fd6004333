#include <cmath>
#include <limits>
#include <numeric>

#include "schema/ops/activation.h"
#include "schema/ops/math/chain.h"
#include "tests/kernels/samples.h"

namespace strop {
namespace {

// Mostly small, with one long axis now and then to reach several tiles and several threads.
Dims MathDims(Random& random, int64_t least_rank = 0) {
  constexpr int64_t kMostElements = 70000;
  Dims dims(random.Int(least_rank, 4));
  for (int64_t& size : dims) size = random.Pick<int64_t>({1, 2, 3, 4, 5, 8, 16, 17});
  if (!dims.empty() && random.Chance(0.4)) {
    int64_t& size = dims[random.Int(0, std::ssize(dims) - 1)];
    size = 1;
    size = random.Int(
        1, std::min(random.Pick<int64_t>({200, 2500}), kMostElements / ElementCount(dims)));
  }
  return dims;
}

// A shape that broadcasts to `dims`.
Dims Broadcastable(Random& random, Dims dims) {
  if (random.Chance(0.3)) return dims;
  for (int64_t& size : dims) size = random.Chance() ? size : 1;
  if (random.Chance(0.3)) dims.erase(dims.begin(), dims.begin() + random.Int(0, std::ssize(dims)));
  return dims;
}

// Now and then a few elements are NaN or infinite.
Tensor MathValues(Random& random, DimSpan dims, double low = -4, double high = 4) {
  constexpr float kInfinity = std::numeric_limits<float>::infinity();
  Tensor tensor = random.Uniform(dims, low, high);
  for (int64_t left = random.Chance(0.25) ? random.Int(1, 3) : 0; left > 0; --left) {
    tensor.mutable_data<float>()[random.Int(0, tensor.count() - 1)] =
        random.Pick<float>({kInfinity, -kInfinity, std::numeric_limits<float>::quiet_NaN(), 0});
  }
  return tensor;
}

float RandomFloat(Random& random, double low, double high) {
  return static_cast<float>(random.Real(low, high));
}

int64_t RandomAxis(Random& random, const Dims& dims) {
  return random.Int(-std::ssize(dims), std::ssize(dims) - 1);
}

Sample UnarySample(Random& random, Attributes attrs = {}) {
  const auto range = random.Pick<double>({1, 6, 100});
  return {.inputs = {MathValues(random, MathDims(random), -range, range)},
          .attrs = std::move(attrs),
          .tolerance = 2e-6};
}

// Steps with a pole, a root or steep growth read an input in 1..2; the others read anything.
Sample ChainSample(Random& random) {
  using enum ChainStep::Op;
  const Dims dims = MathDims(random);
  Sample sample{.inputs = {MathValues(random, dims, -1, 1)}, .tolerance = 2e-5};
  for (int64_t left = random.Int(0, 6); left > 0; --left) {
    sample.inputs.emplace_back(MathValues(random, Broadcastable(random, dims), -1, 1));
  }
  const auto positive = static_cast<int>(sample.inputs.size());
  sample.inputs.emplace_back(random.Uniform(Broadcastable(random, dims), 1, 2));
  Chain chain;
  for (int last = positive, end = last + static_cast<int>(random.Int(1, 6)); last < end; ++last) {
    ChainStep step{static_cast<ChainStep::Op>(random.Int(0, static_cast<int>(kActivation))),
                   static_cast<int>(random.Chance() ? last : random.Int(0, last)),
                   static_cast<int>(random.Int(0, last))};
    if (step.op == kDiv) step.b = positive;
    if (step.op == kSqrt || step.op == kLog || step.op == kReciprocal || step.op == kExp)
      step.a = positive;
    if (random.Chance(0.2)) step.op = kActivation;
    step.activation = {
        static_cast<Activation::Kind>(random.Int(1, static_cast<int>(Activation::Kind::kGeluTanh))),
        0.25F, 0.5F};
    chain.steps.push_back(step);
  }
  sample.attrs = AttributesOf(chain);
  return sample;
}

Sample BroadcastSample(Random& random, int64_t input_count) {
  const Dims dims = MathDims(random);
  Sample sample{.tolerance = 2e-6};
  for (int64_t i = 0; i < input_count; ++i) {
    sample.inputs.emplace_back(MathValues(random, Broadcastable(random, dims)));
  }
  return sample;
}

Sample PowSample(Random& random) {
  if (random.Chance()) return BroadcastSample(random, 2);
  Sample sample = UnarySample(random);
  const auto type = random.Pick<DataType>({DataType::kF32, DataType::kF32, DataType::kI64});
  sample.inputs.emplace_back(Tensor::Scalar(type, random.Pick<double>({2, 3, 0.5, -1})));
  sample.constants = {1};
  return sample;
}

Sample PReluSample(Random& random) {
  const Dims dims = MathDims(random);
  return {.inputs = {MathValues(random, dims), MathValues(random, Broadcastable(random, dims))}};
}

Sample ClipSample(Random& random) {
  Sample sample = UnarySample(random);
  for (int bound = 0; bound < 2; ++bound) {
    sample.inputs.emplace_back();
    if (random.Chance(0.7)) sample.inputs.back() = MathValues(random, Dims(random.Int(0, 2), 1));
  }
  return sample;
}

Sample ReduceSample(Random& random) {
  const Dims dims = MathDims(random);
  Dims axes = random.Permutation(std::ssize(dims));
  axes.resize(random.Int(0, std::ssize(dims)));
  for (int64_t& axis : axes) axis -= random.Chance() ? std::ssize(dims) : 0;
  // Terms of one sign, since a sum that cancels has no bound on its relative error.
  const double sign = random.Chance() ? 1 : -1;
  Sample sample{
      .inputs = {MathValues(random, dims, sign - 1, sign + 1)},
      .attrs = {{"keepdims", random.Int(0, 1)}, {"noop_with_empty_axes", random.Int(0, 1)}},
      .tolerance = 1e-6};
  if (!axes.empty()) {
    sample.inputs.emplace_back(Tensor::OfInts(axes));
    sample.constants = {1};
  }
  return sample;
}

// Halves and doubles multiply exactly in any order. There are too few to overflow.
Sample ReduceProdSample(Random& random) {
  Sample sample = ReduceSample(random);
  Tensor& x = *sample.inputs[0];
  for (int64_t i = 0; i < x.count(); ++i) {
    const bool scales = random.Int(0, x.count()) < 40;
    x.mutable_data<float>()[i] =
        (scales ? random.Pick<float>({0.5F, 2}) : 1) * (random.Chance() ? 1 : -1);
  }
  return sample;
}

// With many ties.
Sample ArgMaxSample(Random& random) {
  const Dims dims = MathDims(random, 1);
  Tensor x = MathValues(random, dims, -150, 150);
  for (int64_t i = 0; i < x.count(); ++i)
    x.mutable_data<float>()[i] = std::round(x.data<float>()[i] / 8);
  if (random.Chance(0.4)) {
    x = random.Uniform(dims, 0, 255, random.Pick<DataType>({DataType::kU8, DataType::kI8}));
  }
  return {.inputs = {x},
          .attrs = {{"axis", RandomAxis(random, dims)}, {"select_last_index", random.Int(0, 1)}}};
}

Sample TopKSample(Random& random) {
  Sample ties = ArgMaxSample(random);
  // Long rows are screened in blocks.
  if (random.Chance(0.3)) {
    Tensor rows = MathValues(random, {2, random.Int(130, 900)}, -150, 150);
    for (int64_t i = 0; i < rows.count(); ++i)
      rows.mutable_data<float>()[i] = std::round(rows.data<float>()[i]);
    ties = {.inputs = {rows}, .attrs = {{"axis", 1}}};
  }
  const Tensor& x = *ties.inputs[0];
  const auto axis = AttributeOf<int64_t>(ties.attrs, "axis");
  const int64_t size = x.dims()[axis < 0 ? axis + std::ssize(x.dims()) : axis];
  return {.inputs = {x, Tensor::OfInts({random.Int(1, random.Chance() ? size : (size + 9) / 10)})},
          .attrs = {{"axis", axis}, {"largest", random.Int(0, 1)}},
          .output_count = 2,
          .constants = {1},
          .tolerance = 0};
}

Sample LrnSample(Random& random) {
  return {.inputs = {MathValues(random, MathDims(random, 3))},
          .attrs = {{"size", random.Int(1, 7)},
                    {"alpha", random.Pick<float>({1e-4F, 0.5F})},
                    {"beta", RandomFloat(random, 0.5, 1)},
                    {"bias", RandomFloat(random, 1, 2)}},
          .tolerance = 2e-6};
}

Sample SoftmaxSample(Random& random) {
  const Dims dims = MathDims(random, 1);
  const auto range = random.Pick<double>({1, 10, 1000});
  return {.inputs = {MathValues(random, dims, -range, range)},
          .attrs = {{"axis", random.Chance() ? -1 : RandomAxis(random, dims)}},
          .tolerance = 2e-6};
}

// Data that may lie far from zero.
Sample NormalizationSample(Random& random, const Dims& dims) {
  const auto center = random.Pick<double>({0, 0, 5, -3000});
  return {.inputs = {MathValues(random, dims, center - 2, center + 2)},
          .attrs = {{"epsilon", random.Pick<float>({1e-5F, 1e-12F, 0.1F})}}};
}

Sample LayerSample(Random& random, int64_t parameter_count) {
  const Dims dims = MathDims(random, 1);
  const int64_t axis = RandomAxis(random, dims);
  const Dims row((axis < 0 ? dims.end() : dims.begin()) + axis, dims.end());
  Sample sample = NormalizationSample(random, dims);
  sample.attrs.Set("axis", axis);
  for (int64_t i = 0; i < parameter_count; ++i) {
    sample.inputs.emplace_back(
        random.Uniform(random.Chance(0.8) ? row : Broadcastable(random, dims)));
  }
  return sample;
}

Sample ChannelSample(Random& random, int64_t least_rank) {
  const Dims dims = MathDims(random, least_rank);
  Sample sample = NormalizationSample(random, dims);
  const int64_t channels = dims.size() > 1 ? dims[1] : 1;
  for (int i = 0; i < 2; ++i) sample.inputs.emplace_back(random.Uniform({channels}));
  return sample;
}

Sample GroupSample(Random& random) {
  Sample sample = ChannelSample(random, 2);
  const int64_t channels = sample.inputs[1]->count();
  sample.attrs.Set("num_groups", std::gcd(channels, random.Int(1, 8)));
  return sample;
}

Sample BatchNormalizationSample(Random& random) {
  Sample sample = ChannelSample(random, 1);
  const Dims channels = sample.inputs[1]->dims();
  sample.inputs.emplace_back(random.Uniform(channels));
  sample.inputs.emplace_back(random.Uniform(channels, 0.01, 2));
  return sample;
}

}  // namespace

void AddMathSamplers(Samplers& samplers) {
  for (const char* op : {"Abs",     "Neg",  "Sqrt",     "Reciprocal", "Floor", "Ceil", "Round",
                         "Exp",     "Log",  "Erf",      "Sin",        "Cos",   "Relu", "HardSwish",
                         "Sigmoid", "Tanh", "Softplus", "Softsign",   "Mish",  "Sign", "Selu"}) {
    samplers[op] = [](Random& random) { return UnarySample(random); };
  }
  for (const char* op : {"LeakyRelu", "Elu", "Celu", "Swish"}) {
    samplers[op] = [](Random& random) {
      return UnarySample(random, {{"alpha", random.Chance() ? 1.0F : RandomFloat(random, -2, 2)}});
    };
  }
  samplers["HardSigmoid"] = [](Random& random) {
    return UnarySample(
        random, {{"alpha", RandomFloat(random, -1, 1)}, {"beta", RandomFloat(random, 0, 1)}});
  };
  samplers["Gelu"] = [](Random& random) {
    return UnarySample(random, {{"approximate", random.Pick<std::string>({"none", "tanh"})}});
  };
  samplers["Clip"] = ClipSample;

  for (const char* op : {"Add", "Sub", "Mul", "Div"}) {
    samplers[op] = [](Random& random) { return BroadcastSample(random, 2); };
  }
  for (const char* op : {"Sum", "Min", "Max"}) {
    samplers[op] = [](Random& random) { return BroadcastSample(random, random.Int(1, 5)); };
  }
  samplers["ElementwiseChain"] = ChainSample;
  samplers["Pow"] = PowSample;
  samplers["PRelu"] = PReluSample;

  for (const char* op : {"ReduceSum", "ReduceMean", "ReduceMax", "ReduceMin", "ReduceL1",
                         "ReduceL2", "ReduceSumSquare", "ReduceLogSum", "ReduceLogSumExp"}) {
    samplers[op] = ReduceSample;
  }
  samplers["ReduceProd"] = ReduceProdSample;
  for (const char* op : {"ArgMax", "ArgMin"}) samplers[op] = ArgMaxSample;
  samplers["LpNormalization"] = [](Random& random) {
    Sample sample = SoftmaxSample(random);
    sample.attrs.Set("p", random.Int(1, 2));
    return sample;
  };
  samplers["TopK"] = TopKSample;
  samplers["LRN"] = LrnSample;
  for (const char* op : {"Softmax", "LogSoftmax"}) samplers[op] = SoftmaxSample;
  samplers["LayerNormalization"] = [](Random& random) {
    Sample sample = LayerSample(random, random.Int(1, 2));
    sample.output_count = static_cast<int>(random.Int(1, 3));
    return sample;
  };
  samplers["RMSNormalization"] = [](Random& random) { return LayerSample(random, 1); };
  samplers["InstanceNormalization"] = [](Random& random) { return ChannelSample(random, 2); };
  samplers["GroupNormalization"] = GroupSample;
  samplers["BatchNormalization"] = BatchNormalizationSample;
}

}  // namespace strop
