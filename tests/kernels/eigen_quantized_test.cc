// Eigen's kernels for quantized layers, beyond what the registry's samples reach.
#include "kernels/copy/layout_conversion.h"
#include "kernels/core/parallel.h"
#include "kernels/evaluate.h"
#include "kernels/registry.h"
#include "schema/graph/print.h"
#include "schema/ops/quantized/dynamic.h"
#include "schema/ops/registry.h"
#include "schema/ops/window.h"
#include "tests/kernels/fenced_run.h"
#include "tests/kernels/samples.h"

namespace strop {
namespace {

Problem InEigensLayout(Problem problem) {
  if (problem.params.Find<WindowParams>() == nullptr) return problem;
  const Layout layout = Layout::ChannelsLast(problem.output().rank());
  for (size_t i = 0; i < problem.inputs.size(); ++i) {
    if (problem.has_input(i) && problem.op->IsDataInput(i)) problem.inputs[i].layout = layout;
  }
  problem.outputs[0].layout = layout;
  return problem;
}

void ExpectEigenAgrees(absl::string_view op, const Sample& sample) {
  Graph graph;
  const Problem plain = Problem::Of(AddSampleNode(graph, op, sample));
  const Problem problem = InEigensLayout(plain);
  std::vector<Tensor> inputs;
  for (const std::optional<Tensor>& input : sample.inputs)
    inputs.push_back(input.value_or(Tensor()));
  const ThreadScope threads(2);
  const KernelDef& kernel = *Must(QuickestKernel(problem, Backend::kEigen, PresentTarget())).def;
  const Tensor expected = Must(Evaluate(*ReferenceKernel(kernel.op), plain, inputs)).front();
  EXPECT_TRUE(Near(Must(RunFenced(kernel, problem, inputs, {})).front(),
                   LaidOut(expected, problem.output().layout), sample.tolerance))
      << ToString(graph);
}

struct IntegerLayer {
  absl::string_view op;
  Dims input;
  Dims weights;
  Attributes attrs;
};

Tensor AnyOfType(Random& random, DimSpan dims, DataType type) {
  const Saturation range = Saturation::Of(type);
  return random.Uniform(dims, range.min, range.max, type);
}

Tensor AllEqualTo(double value, DimSpan dims, DataType type) {
  return TensorOf(type, dims, std::vector(ElementCount(dims), value));
}

Sample IntegerSample(const IntegerLayer& layer, Tensor x, Tensor x_zero, Tensor weights,
                     Tensor weights_zero, const Requantization& steps) {
  return {.inputs = {std::move(x), std::move(weights), std::nullopt, std::nullopt,
                     std::move(x_zero), std::move(weights_zero)},
          .attrs = AttributesOf(steps, layer.attrs),
          .constants = {kWeightsInput},
          .tolerance = 0};
}

TEST(EigenQuantized, SumsOverManyBlocksAndTilesAreExact) {
  const std::vector<IntegerLayer> layers = {
      {"QuantizedMatMul", {67, 515}, {515, 70}},
      {"QuantizedConv", {1, 2 * 259, 3, 4}, {6, 259, 2, 2}, {{"group", int64_t{2}}}},
      // Depthwise, with more channels than a tile and more taps than a block.
      {"QuantizedConv", {2, 70, 9, 11}, {70, 1, 3, 3}, {{"group", int64_t{70}}}},
      {"QuantizedConv", {1, 23, 12, 11}, {69, 1, 2, 3}, {{"group", int64_t{23}}}},
      {"QuantizedConv", {1, 3, 330}, {3, 1, 261}, {{"group", int64_t{3}}, {"pads", Dims{5, 5}}}},
      // So many outputs for each input channel that each group is a GEMM.
      {"QuantizedConv", {1, 3, 9}, {27, 1, 3}, {{"group", int64_t{3}}}},
      {"QuantizedConvTranspose", {1, 5, 140}, {5, 3, 16}, {{"strides", Dims{8}}}},
      // Strides that are longer than the output.
      {"QuantizedConvTranspose", {1, 2, 2, 1}, {2, 3, 2, 2}, {{"strides", Dims{5, 5}}}},
  };
  Random random(1);
  for (const IntegerLayer& layer : layers) {
    for (const DataType type : {DataType::kU8, DataType::kI16}) {
      ExpectEigenAgrees(
          layer.op,
          IntegerSample(layer, AnyOfType(random, layer.input, type), AnyOfType(random, {}, type),
                        AnyOfType(random, layer.weights, DataType::kI8),
                        AnyOfType(random, {1}, DataType::kI8), Requantization::None()));
    }
  }
}

// Bytes wrap around in int32, as MatMulInteger must. Sums of 16-bit numbers go on in int64.
TEST(EigenQuantized, LongSumsOfExtremeNumbersAreExact) {
  constexpr int64_t kTerms = 70001;
  const std::vector<IntegerLayer> layers = {
      {"QuantizedMatMul", {1, kTerms}, {kTerms, 1}},
      {"QuantizedConv", {1, 1, kTerms}, {1, 1, kTerms}},
  };
  for (const IntegerLayer& layer : layers) {
    for (const DataType type : {DataType::kU8, DataType::kI8, DataType::kU16, DataType::kI16}) {
      const Saturation range = Saturation::Of(type);
      for (const auto& [x, zero] : {std::pair(range.min, range.max), {range.max, range.min}}) {
        const double largest = kTerms * 255.0 * (range.max - range.min);
        const Requantization scaled{.multipliers = {static_cast<float>(30000 / largest)},
                                    .output = Saturation::Of(DataType::kI16)};
        for (const Requantization& steps : {Requantization::None(), scaled}) {
          ExpectEigenAgrees(layer.op, IntegerSample(layer, AllEqualTo(x, layer.input, type),
                                                    AllEqualTo(zero, {}, type),
                                                    AllEqualTo(-128, layer.weights, DataType::kI8),
                                                    AllEqualTo(127, {1}, DataType::kI8), steps));
        }
      }
    }
  }
}

TEST(EigenQuantized, AnLstmTakesRowsThatAreTooLongForTheStack) {
  constexpr int64_t kInputs = 9001;
  Random random(2);
  Sample sample{.attrs = {{"hidden_size", int64_t{2}}}};
  sample.inputs.resize(DynamicLstmParams::kScalesOfR + 1);
  sample.inputs[0] = random.Uniform({1, 2, kInputs});
  sample.inputs[Recurrence::kW] = AnyOfType(random, {1, 8, kInputs}, DataType::kI8);
  sample.inputs[Recurrence::kR] = AnyOfType(random, {1, 8, 2}, DataType::kI8);
  sample.inputs[DynamicLstmParams::kScalesOfW] = random.Uniform({1, 8}, 1e-4, 2e-4);
  sample.inputs[DynamicLstmParams::kScalesOfR] = random.Uniform({1, 8}, 1e-4, 2e-4);
  ExpectEigenAgrees("DynamicQuantizedLSTM", sample);
}

TEST(EigenQuantized, AnAverageTakesMoreChannelsThanFitOnTheStack) {
  Random random(3);
  const QuantizedAverage average{-5, 0.75F, Saturation::Of(DataType::kU8, 120)};
  ExpectEigenAgrees("QuantizedAveragePool",
                    {.inputs = {AnyOfType(random, {2, 600, 3, 4}, DataType::kI8)},
                     .attrs = AttributesOf(average, {{"kernel_shape", Dims{2, 3}}}),
                     .tolerance = 0});
}

}  // namespace
}  // namespace strop
