#include "schema/ops/activation.h"
#include "schema/ops/registry.h"
#include "tests/kernels/samples.h"

namespace strop {
namespace {

// Vectors, remainders, and sizes that take more than one tile.
int64_t MatrixSide(Random& random) { return random.Pick<int64_t>({1, 1, 2, 7, 16, 33, 100}); }
int64_t MatrixDepth(Random& random) { return random.Pick<int64_t>({1, 3, 16, 41, 200}); }

Sample GemmOperandsSample(Random& random, const Dims& a, const Dims& b) {
  Sample sample{.inputs = {random.Uniform(a), random.Uniform(b, -0.25, 0.25), std::nullopt}};
  if (random.Chance()) sample.constants = {kWeightsInput, kBiasInput};
  return sample;
}

Sample GemmSample(Random& random) {
  const int64_t m = MatrixSide(random);
  const int64_t n = MatrixSide(random);
  const int64_t k = MatrixDepth(random);
  const bool transpose_a = random.Chance(0.25);
  const bool transpose_b = random.Chance();
  Sample sample = GemmOperandsSample(random, transpose_a ? Dims{k, m} : Dims{m, k},
                                     transpose_b ? Dims{n, k} : Dims{k, n});
  sample.attrs = {{"transA", transpose_a},
                  {"transB", transpose_b},
                  {"alpha", random.Pick<float>({1, 1, 1, -0.5})},
                  {"beta", random.Pick<float>({1, 1, 1, 0, 2})}};
  if (random.Chance(0.8)) {
    sample.inputs[kBiasInput] =
        random.Uniform(random.Pick<Dims>({{n}, {n}, {1, n}, {m, 1}, {m, n}, {}}));
  }
  AddRandomEpilogue("Gemm", random, sample);
  return sample;
}

Sample MatMulSample(Random& random) {
  const int64_t n = MatrixSide(random);
  const int64_t k = MatrixDepth(random);
  const Dims batch = random.Sizes(random.Int(0, 2), 1, 3);
  const auto batched = [&](int64_t rows, int64_t columns) {
    Dims dims(batch.begin() + random.Int(0, std::ssize(batch)), batch.end());
    for (int64_t& size : dims) size = random.Chance(0.3) ? 1 : size;
    dims.insert(dims.end(), {rows, columns});
    return dims;
  };
  const Dims a = random.Chance(0.1) ? Dims{k} : batched(MatrixSide(random), k);
  const Dims b = random.Chance(0.1) ? Dims{k} : batched(k, n);
  Sample sample = GemmOperandsSample(random, a, b);
  if (b.size() > 1 && random.Chance()) sample.inputs[kBiasInput] = random.Uniform({n});
  AddRandomEpilogue("MatMul", random, sample);
  return sample;
}

}  // namespace

void AddRandomEpilogue(absl::string_view op, Random& random, Sample& sample) {
  if (random.Chance(0.4)) {
    Graph graph;
    const Node* node = Must(AddNamedNode(
        graph, {op,
                {graph.AddConstant(*sample.inputs[0]), graph.AddConstant(*sample.inputs[1])},
                sample.attrs}));
    sample.inputs.emplace_back(random.Uniform(node->output()->dims().value()));
  }
  if (random.Chance(0.6)) {
    const auto kind = random.Int(1, static_cast<int>(Activation::Kind::kGeluTanh));
    sample.attrs =
        AttributesOf(Activation{static_cast<Activation::Kind>(kind), 0.25F, 0.5F}, sample.attrs);
  }
}

Sample NarrowWeightsSample(absl::string_view op, Random& random) {
  const auto m = random.Pick<int64_t>({1, 1, 2, 7});
  const auto n = random.Pick<int64_t>({256, 259, 330});
  const auto k = random.Pick<int64_t>({64, 67, 67, 523});
  const bool transpose_b = op == "Gemm" && random.Chance();
  const Dims dims = transpose_b ? Dims{n, k} : Dims{k, n};
  const auto type = random.Pick<DataType>({DataType::kF16, DataType::kBF16});
  std::vector<double> weights =
      TensorOf(type, dims, random.Uniform(dims, -0.125, 0.125).ToDoubles()).ToDoubles();
  // A late weight that needs float32, or is subnormal in f16.
  if (random.Chance(0.4)) weights.back() = random.Pick<double>({0.1, 0x3p-24});
  Sample sample{
      .inputs = {random.Uniform({m, k}), TensorOf(DataType::kF32, dims, weights), std::nullopt}};
  sample.constants = {kWeightsInput, kBiasInput};
  if (transpose_b) sample.attrs = {{"transB", true}};
  if (random.Chance()) sample.inputs[kBiasInput] = random.Uniform({n});
  AddRandomEpilogue(op, random, sample);
  return sample;
}

void AddMatrixSamplers(Samplers& samplers) {
  samplers["Gemm"] = GemmSample;
  samplers["MatMul"] = MatMulSample;
}

}  // namespace strop
