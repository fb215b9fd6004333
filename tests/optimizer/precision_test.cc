// Mixed precision: the float type that each node computes in.
#include "optimizer/lowering/precision.h"

#include "gmock/gmock.h"

#include "kernels/registry.h"
#include "optimizer/lowering/program.h"
#include "runtime/plan.h"
#include "schema/graph/op_def.h"
#include "schema/ops/control_flow.h"
#include "schema/ops/transpose.h"
#include "tests/support/execute.h"
#include "tests/support/test_graph.h"

namespace strop {
namespace {

using enum DataType;

class PrecisionTest : public testing::Test, public TestGraph {
 protected:
  Value* WeightsOf(DataType type, const Dims& dims) {
    return Fixed(random().Uniform(dims, -0.25, 0.25, type));
  }
  Value* CastTo(DataType type, Value* x) {
    return Op("Cast", {x}, {{"to", static_cast<int64_t>(type)}});
  }
  void SmallNetwork(DataType type) {
    Value* x = Op("Conv", {Input({1, 16, 12, 12}, type), WeightsOf(type, {32, 16, 3, 3})});
    x = Op("Flatten",
           {Op("MaxPool", {x}, {{"kernel_shape", Dims{2, 2}}, {"strides", Dims{2, 2}}})});
    Output(Op("Softmax", {Op("MatMul", {x, WeightsOf(type, {800, 64})})}));
  }

  std::shared_ptr<const Graph> Rewritten(Precision precision) {
    return InPrecision(std::make_shared<Graph>(Must(CopyGraph(graph()))), precision,
                       Backend::kReference);
  }
  // Each operator with the type of its result.
  static std::string Listed(const Graph& graph) {
    std::string text;
    for (const Node& node : graph.nodes()) {
      absl::StrAppend(&text, text.empty() ? "" : " ", node.op->name(), ":",
                      NameOf(node.output()->type.element));
    }
    return text;
  }

  // Runs the graph against the reference in the model's own types, and names the kernels.
  std::vector<std::string> KernelsThatAgree(Precision precision, double tolerance,
                                            const LoweringOptions& options = {}) {
    ModelDefinition definition;
    definition.signatures.push_back({"main", Must(CopyGraph(graph()))});
    const auto model = std::make_shared<CompiledModel>(std::move(definition), options, precision);
    Executor executor(model);
    EXPECT_TRUE(AllNear(Must(Execute(executor, samples())), Must(Interpret(graph(), samples())),
                        tolerance));
    std::vector<std::string> names;
    const PlanList plans = Must(executor.ListPlans());
    for (const Step& step : plans.front()->program.steps) {
      if (step.has_work && step.def->op != op::kConvertLayout) names.push_back(step.def->Name());
    }
    return names;
  }
};

TEST_F(PrecisionTest, LeavesFloat32AloneUnlessAsked) {
  SmallNetwork(kF32);
  EXPECT_EQ(OpsOf(*Rewritten(Precision::kAuto)), "Conv MaxPool Flatten MatMul Softmax");
  EXPECT_EQ(Listed(*Rewritten(Precision::kBF16)),
            "Cast:bfloat16 Conv:bfloat16 MaxPool:bfloat16 Flatten:bfloat16 MatMul:bfloat16 "
            "Cast:float32 Softmax:float32");
}

TEST_F(PrecisionTest, PadsInTheTypeThatArrives) {
  Output(Conv(Op("Pad", {Conv(Input({1, 2, 4}), 2), Ints({0, 0, 0, 0, 3, 0})}), 2));
  EXPECT_EQ(Listed(*Rewritten(Precision::kBF16)),
            "Cast:bfloat16 Conv:bfloat16 Pad:bfloat16 Conv:bfloat16 Cast:float32");
}

TEST_F(PrecisionTest, KeepsGemmsOfComputedTensorsInFloat32) {
  Output(Op("MatMul", {Input({4, 4}), Input({4, 4})}));
  EXPECT_EQ(Listed(*Rewritten(Precision::kBF16)), "MatMul:float32");
}

TEST_F(PrecisionTest, ConvertsGemmsWhoseWeightsAreStoredSmaller) {
  Value* weights = Op("DequantizeLinear", {Fixed(Tensor::Zeros(kI8, {4, 4})), Scalar(0.5)});
  Output(Op("MatMul",
            {Op("MatMul", {Input({4, 4}), weights}), CastTo(kF32, WeightsOf(kF16, {4, 4}))}));
  EXPECT_EQ(Listed(*Rewritten(Precision::kBF16)),
            "DequantizeLinear:float32 Cast:bfloat16 Cast:bfloat16 MatMul:bfloat16 MatMul:bfloat16 "
            "Cast:float32");
}

TEST_F(PrecisionTest, ComputesHalvesInFloat32OnFastKernels) {
  SmallNetwork(kF16);
  EXPECT_EQ(Listed(*Rewritten(Precision::kAuto)),
            "Cast:float32 Conv:float32 MaxPool:float32 Flatten:float32 MatMul:float32 "
            "Softmax:float32 Cast:float16");
  EXPECT_THAT(KernelsThatAgree(Precision::kAuto, 2e-3),
              testing::Each(testing::Not(testing::StartsWith("reference"))));
}

TEST_F(PrecisionTest, KeepsAModelsBFloat16GemmsUnlessAsked) {
  SmallNetwork(kBF16);
  EXPECT_EQ(Listed(*Rewritten(Precision::kAuto)),
            "Conv:bfloat16 MaxPool:bfloat16 Flatten:bfloat16 MatMul:bfloat16 Cast:float32 "
            "Softmax:float32 Cast:bfloat16");
  EXPECT_EQ(Listed(*Rewritten(Precision::kF32)),
            "Cast:float32 Conv:float32 MaxPool:float32 Flatten:float32 MatMul:float32 "
            "Softmax:float32 Cast:bfloat16");
}

TEST_F(PrecisionTest, RunsBFloat16OnOneDnn) {
  if (!HostTarget().Has(feature::kAvx512)) GTEST_SKIP() << "needs AVX-512";
  if (!HasBackend(Backend::kOneDnn)) GTEST_SKIP() << "needs oneDNN";
  SmallNetwork(kF32);
  EXPECT_THAT(KernelsThatAgree(Precision::kBF16, 2e-2),
              testing::IsSupersetOf({"onednn.Conv.bf16", "onednn.MatMul.bf16"}));
}

TEST_F(PrecisionTest, RunsBFloat16OnEigen) {
  SmallNetwork(kBF16);
  EXPECT_THAT(KernelsThatAgree(Precision::kAuto, 2e-2, {.backend = Backend::kEigen}),
              testing::IsSupersetOf({"eigen.Conv.bf16", "eigen.MatMul.bf16"}));
}

TEST_F(PrecisionTest, DoesNotWidenATableToReadARow) {
  Output(Op("Tanh", {Op("Gather", {WeightsOf(kF16, {100, 8}), InputWith(Int64s({1}, {7}))})}));
  EXPECT_EQ(Listed(*Rewritten(Precision::kAuto)),
            "Gather:float16 Cast:float32 Tanh:float32 Cast:float16");
}

TEST_F(PrecisionTest, RoundsWhereTheModelCastsToFewerBits) {
  Output(CastTo(kF32, CastTo(kF16, InputWith(Floats({2}, {2049, 1e6})))));
  EXPECT_TRUE(AllNear(Must(Interpret(*Rewritten(Precision::kAuto), samples())),
                      {Floats({2}, {2048, std::numeric_limits<float>::infinity()})}));
}

TEST_F(PrecisionTest, ReachesIntoBranches) {
  TestGraph inner;
  inner.Output(inner.Op("Tanh", {inner.Input({4}, kF16)}));
  const auto branch = std::make_shared<const Graph>(std::move(inner.graph()));
  Output(Op("If", {Input({}, kBool), Input({4}, kF16)},
            {{"then_branch", branch}, {"else_branch", branch}}));
  const std::shared_ptr<const Graph> rewritten = Rewritten(Precision::kAuto);
  EXPECT_EQ(Listed(*rewritten), "If:float16");
  EXPECT_EQ(Listed(*rewritten->nodes().front().As(op::kIf)->else_branch),
            "Cast:float32 Tanh:float32 Cast:float16");
}

}  // namespace
}  // namespace strop
