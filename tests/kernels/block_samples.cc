#include "schema/ops/quantized/blocks.h"
#include "tests/kernels/samples.h"

namespace strop {
namespace {

Tensor RandomBytes(Random& random, DataType type, const Dims& dims, int64_t low, int64_t high) {
  std::vector<double> numbers(ElementCount(dims));
  for (double& number : numbers) number = static_cast<double>(random.Int(low, high));
  return TensorOf(type, dims, numbers);
}

// All but input 0 and the epilogue.
Sample BlockWeightsSample(Random& random, BlockFormat& format, int64_t columns) {
  format = {.bits = random.Pick<int64_t>({2, 4, 4, 4, 8, 8}),
            .block_size = random.Pick<int64_t>({8, 16, 32, 32, 32, 48, 64, 512, 2000}),
            .depth = random.Pick<int64_t>({1, 15, 32, 41, 96, 130, 1100}),
            .is_signed = random.Chance(0.3)};
  const int64_t stored = random.Chance() ? format.depth : format.blocks() * format.block_size;
  const Dims per_block = {columns, format.blocks()};
  const int64_t half = int64_t{1} << (format.bits - 1);
  const double scale = 1.0 / static_cast<double>(half * format.depth);
  Sample sample{.inputs = OpInputs(kBlockZeroPointsInput + 1)};
  sample.inputs[kWeightsInput] = RandomBytes(
      random, DataType::kU8, {columns, CeilDivide(stored * format.bits, int64_t{8})}, 0, 255);
  sample.inputs[kBlockScalesInput] =
      TensorOf(random.Pick<DataType>({DataType::kF32, DataType::kF16, DataType::kBF16}), per_block,
               random.Uniform(per_block, -8 * scale, 8 * scale).ToDoubles());
  if (random.Chance()) {
    const DataType bytes = format.is_signed ? DataType::kI8 : DataType::kU8;
    sample.inputs[kBlockZeroPointsInput] =
        RandomBytes(random, random.Pick<DataType>({bytes, bytes, DataType::kF32, DataType::kF16}),
                    per_block, format.middle() - half, format.middle() + half - 1);
  }
  if (std::optional<Tensor>& zeros = sample.inputs[kBlockZeroPointsInput];
      zeros && zeros->type() == DataType::kF32) {
    for (int64_t i = 0; i < zeros->count(); ++i) zeros->mutable_data<float>()[i] += 0.375F;
  }
  if (random.Chance(0.9)) {
    sample.constants = {kWeightsInput, kBiasInput, kBlockScalesInput, kBlockZeroPointsInput};
  }
  return sample;
}

Sample BlockMatMulSample(Random& random) {
  BlockMatMulParams params;
  const auto columns = random.Pick<int64_t>({1, 7, 16, 33, 70});
  Sample sample = BlockWeightsSample(random, params.format, columns);
  Dims dims = random.Pick<Dims>({{}, {1}, {1, 1}, {2}, {3}, {2, 4}, {13}, {columns < 8 ? 250 : 1}});
  dims.push_back(params.format.depth);
  sample.inputs[0] = random.Uniform(dims, random.Pick<double>({-1, -1, -0.1, 0.5}), 1);
  dims.back() = columns;
  if (random.Chance()) sample.inputs[kBiasInput] = random.Uniform({columns});
  if (random.Chance(0.4)) sample.inputs[kResidualInput] = random.Uniform(dims);
  if (random.Chance(0.4)) {
    const auto kind = random.Int(1, static_cast<int>(Activation::Kind::kGeluTanh));
    params.activation = {static_cast<Activation::Kind>(kind), 0.25F, 0.5F};
  }
  params.input_quantization = static_cast<InputQuantization>(random.Int(0, 3));
  sample.attrs = AttributesOf(params);
  return sample;
}

Sample BlockDequantizeSample(Random& random) {
  BlockDequantizeParams params;
  const auto rows = random.Pick<int64_t>({1, 7, 33, 70});
  Sample sample = BlockWeightsSample(random, params.format, rows);
  if (random.Chance(0.8)) {
    sample.inputs[0] = RandomBytes(random, random.Pick<DataType>({DataType::kI32, DataType::kI64}),
                                   random.Sizes(random.Int(0, 2), 1, 4), -rows, rows - 1);
  }
  sample.attrs = AttributesOf(params);
  sample.tolerance = 0;
  return sample;
}

}  // namespace

void AddBlockSamplers(Samplers& samplers) {
  samplers["BlockMatMul"] = BlockMatMulSample;
  samplers["BlockDequantize"] = BlockDequantizeSample;
}

}  // namespace strop
