// Casts, comparisons, logic and integer arithmetic, on the shapes of float operators.
#include <cmath>
#include <limits>

#include "tests/kernels/samples.h"

namespace strop {
namespace {

DataType AnyIntegerType(Random& random) {
  using enum DataType;
  return random.Pick<DataType>({kU8, kI8, kU16, kI16, kI32, kI32, kI64, kI64});
}

DataType AnyFloatType(Random& random) {
  return random.Pick<DataType>({DataType::kF32, DataType::kF32, DataType::kF16, DataType::kBF16});
}

DataType AnyNumberType(Random& random) {
  return random.Chance(0.6) ? AnyIntegerType(random) : AnyFloatType(random);
}

DataType AnyElementType(Random& random) {
  return random.Chance(0.15) ? DataType::kBool : AnyNumberType(random);
}

// Small numbers, which are often equal, or large ones, which wrap and overflow.
Tensor AnyValues(Random& random, DimSpan dims, DataType type) {
  if (type == DataType::kBool) return random.Uniform(dims, 0, 1, type);
  const auto range = random.Pick<double>({2, 2, 300, 1e5, 3e9, 1e19});
  if (!IsFloat(type)) return random.Uniform(dims, -range, range, type);
  std::vector<double> values = random.Uniform(dims, -range, range).ToDoubles();
  const bool has_oddities = random.Chance(0.3);
  for (double& value : values) {
    value = std::round(value * 2) / 2;
    if (has_oddities && random.Chance(0.1)) value *= std::numeric_limits<double>::infinity();
  }
  return TensorOf(type, dims, values);
}

Sample Retyped(Random& random, Sample sample, DataType type) {
  for (std::optional<Tensor>& input : sample.inputs) {
    if (input) input = AnyValues(random, input->dims(), type);
  }
  sample.tolerance = 0;
  return sample;
}

Sample DivisionSample(Random& random, const Sample& floats) {
  const DataType type = AnyIntegerType(random);
  Sample sample = Retyped(random, floats, type);
  sample.inputs[1] = random.Uniform(sample.inputs[1]->dims(), 1, 100, type);
  sample.constants = {1};
  return sample;
}

}  // namespace

void AddIntBoolF16Samplers(Samplers& samplers) {
  const Samplers floats = samplers;
  const auto like = [&](const char* op, const char* model, DataType (*type)(Random&)) {
    samplers[op] = [shapes = floats.at(model), type](Random& random) {
      const Sample sample = shapes(random);
      return Retyped(random, sample, type(random));
    };
  };
  like("Equal", "Add", AnyElementType);
  for (const char* op : {"Less", "LessOrEqual", "Greater", "GreaterOrEqual"}) {
    like(op, "Add", AnyNumberType);
  }
  const auto truth = [](Random&) { return DataType::kBool; };
  like("Not", "Abs", truth);
  for (const char* op : {"And", "Or", "Xor"}) like(op, "Add", truth);
  for (const char* op : {"BitwiseAnd", "BitwiseOr", "BitwiseXor"}) like(op, "Add", AnyIntegerType);
  like("IsNaN", "Abs", AnyFloatType);

  for (const char* op : {"Add", "Sub", "Mul", "Min", "Max", "Neg", "Abs", "Clip"}) {
    samplers[op] = [shapes = floats.at(op)](Random& random) {
      const Sample sample = shapes(random);
      return random.Chance(0.7) ? sample : Retyped(random, sample, AnyIntegerType(random));
    };
  }
  for (const std::string op : {"Div", "FloorDiv", "Mod"}) {
    samplers[op] = [shapes = floats.at("Div"), op](Random& random) {
      const Sample sample = shapes(random);
      return op == "Div" && random.Chance(0.7) ? sample : DivisionSample(random, sample);
    };
  }

  samplers["Cast"] = [](Random& random) {
    const Dims dims = {random.Int(1, random.Pick<int64_t>({99, 2500}))};
    const DataType to = AnyElementType(random);
    Sample sample{.inputs = {AnyValues(random, dims, AnyElementType(random))},
                  .attrs = {{"to", static_cast<int64_t>(to)}},
                  .tolerance = 0};
    if (IsInteger(to) && random.Chance()) sample.attrs.Set("clamp", 1);
    return sample;
  };
  samplers["Where"] = [shapes = floats.at("Sum")](Random& random) {
    Sample sample;
    while (sample.inputs.size() != 3) sample = shapes(random);
    sample = Retyped(random, sample, AnyElementType(random));
    sample.inputs[0] = AnyValues(random, sample.inputs[0]->dims(), DataType::kBool);
    return sample;
  };
}

}  // namespace strop
