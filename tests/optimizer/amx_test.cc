// What is planned for a CPU with AMX. The target only claims it, so oneDNN runs these on VNNI.
#include "kernels/registry.h"
#include "schema/ops/quantized/quantized.h"
#include "tests/support/execute.h"
#include "tests/support/test_graph.h"

namespace strop {
namespace {

class PlanForAmx : public testing::Test, public TestGraph {
 protected:
  void SetUp() override {
    if (!HasBackend(Backend::kOneDnn) || !HostTarget().Has(feature::kAvx512Vnni)) {
      GTEST_SKIP() << "needs oneDNN and VNNI";
    }
  }

  void AddLayer(absl::string_view op, const Dims& input, const Tensor& weights,
                Attributes attrs = {}) {
    const Requantization steps{.multipliers = {1e-3F},
                               .output = Saturation::Of(DataType::kU8, 100)};
    Output(Op(op,
              {InputWith(random().Uniform(input, 0, 255, DataType::kU8)), Fixed(weights), nullptr,
               nullptr, Fixed(Tensor::Scalar(DataType::kU8, 120))},
              AttributesOf(steps, std::move(attrs))));
  }
  Tensor AnyWeights(const Dims& dims) { return random().Uniform(dims, -40, 40, DataType::kI8); }

  // Of the one layer. Its bytes must be the reference's.
  std::string KernelWith(bool amx) {
    Target target = HostTarget();
    target.features = amx ? target.features | feature::kAmx : target.features & ~feature::kAmx;
    Executor executor(Compile(graph(), {.target = target}), 2);
    EXPECT_TRUE(
        AllNear(Must(Execute(executor, samples())), Must(Interpret(graph(), samples())), 0));
    for (const StepInfo& step : Must(executor.DescribePlan()).steps) {
      if (step.op != "ConvertLayout") return step.kernel;
    }
    return "";
  }
};

TEST_F(PlanForAmx, ALargeConvolutionGoesToOneDnn) {
  AddLayer("QuantizedConv", {1, 128, 14, 14}, AnyWeights({128, 128, 3, 3}),
           {{"pads", Dims{1, 1, 1, 1}}});
  EXPECT_EQ(KernelWith(true), "onednn.QuantizedConv");
  EXPECT_EQ(KernelWith(false), "simd.QuantizedConv.direct");
}

TEST_F(PlanForAmx, ALargeMatrixProductGoesToOneDnn) {
  AddLayer("QuantizedMatMul", {64, 1024}, AnyWeights({1024, 384}));
  EXPECT_EQ(KernelWith(true), "onednn.QuantizedMatMul");
  EXPECT_EQ(KernelWith(false), "simd.QuantizedMatMul.direct");
}

TEST_F(PlanForAmx, ALayerWithFewChannelsStays) {
  AddLayer("QuantizedConv", {1, 16, 56, 56}, AnyWeights({96, 16, 1, 1}));
  EXPECT_EQ(KernelWith(true), "simd.QuantizedConv.direct");
}

TEST_F(PlanForAmx, SumsThatFloatsWouldRoundStay) {
  AddLayer("QuantizedMatMul", {64, 1024}, random().Uniform({1024, 384}, 100, 127, DataType::kI8));
  EXPECT_EQ(KernelWith(true), "simd.QuantizedMatMul.direct");
}

TEST_F(PlanForAmx, BFloat16IsExpectedToBeFaster) {
  Output(Op("MatMul", {Input({64, 256}, DataType::kBF16),
                       Fixed(random().Uniform({256, 256}, -1, 1, DataType::kBF16))}));
  const Problem problem = Problem::Of(graph().nodes().front());
  const auto seconds = [&](Features features) {
    Target target = HostTarget();
    target.features = features;
    return Must(QuickestKernel(problem, Backend::kOneDnn, target)).seconds;
  };
  EXPECT_LT(seconds(Must(FeaturesUpTo("avx512_amx")) & feature::kOfX86),
            seconds(Must(FeaturesUpTo("avx512_bf16")) & feature::kOfX86));
}

}  // namespace
}  // namespace strop
