#include "runtime/diagnosis/compare.h"

#include <cmath>
#include <functional>

#include "kernels/registry.h"
#include "optimizer/passes/passes.h"
#include "schema/ops/math/elementwise.h"
#include "schema/ops/ops.h"
#include "tests/diagnosis/profiled_models.h"

namespace strop {
namespace {

const Settings& Baseline() {
  static const Settings settings{.optimize = false, .lowering = {.backend = Backend::kReference}};
  return settings;
}

// The planted kernel takes only tensors of these many elements, and spoils the last.
constexpr int64_t kSpoiledCount = 7 * 11 * 13;
constexpr int64_t kNanCount = 7 * 11 * 17;
// With this many it is off by less than any default tolerance.
constexpr int64_t kNudgedCount = 7 * 11 * 19;
constexpr float kNudge = 1e-4F;
// With this many it is right, but it spoils each band of their rows.
constexpr int64_t kBandedRow = 41;
constexpr int64_t kBandedCount = 296 * kBandedRow;

absl::Status RunFaultyCosh(const KernelCall& call) {
  const int64_t count = call.output().count();
  for (int64_t i = 0; i < count; ++i) call.Out<float>()[i] = std::cosh(call.In<float>()[i]);
  if (count == kBandedCount) return absl::OkStatus();
  call.Out<float>()[count - 1] += count == kNanCount ? NAN : count == kNudgedCount ? kNudge : 0.5F;
  return absl::OkStatus();
}

absl::StatusOr<double> EstimateFaultyCosh(const Problem& problem, const Target& /*target*/) {
  const int64_t count = problem.output().count();
  if (count != kSpoiledCount && count != kNanCount && count != kNudgedCount &&
      count % kBandedRow != 0)
    return Unsupported("it is a test's");
  return 0;
}

class FaultyKernelPlanter : public testing::Environment {
  void SetUp() override {
    AddExtraKernel({.op = op::kCosh,
                    .backend = Backend::kSimd,
                    .variant = "faulty",
                    .estimate = EstimateFaultyCosh,
                    .run = RunFaultyCosh});
  }
};

// NOLINTNEXTLINE(bugprone-throwing-static-initialization): as GoogleTest registers its tests.
[[maybe_unused]] const auto* const kPlanter =
    testing::AddGlobalTestEnvironment(new FaultyKernelPlanter);

// Right for the first Abs of the model below, whose input is never negative, and wrong for others.
void DropAbs(Node& node, Patch& patch) {
  if (node.Is(op::kAbs)) patch.Replace(node.input(0));
}

// Off by less than any default tolerance.
void NudgeSine(Node& node, Patch& patch) {
  if (!node.Is(op::kSin)) return;
  const auto scalar = [&](double value) { return patch.Scalar(DataType::kF32, value); };
  patch.Replace(patch.Add(op::kCos, {patch.Add(op::kSub, {node.input(0), scalar(1.5707)})}));
}

// Layers with rewrites and fast kernels of their own, before and after `middle`.
TestGraph LayersAround(absl::string_view middle, int64_t width = 5) {
  TestGraph g;
  Value* x = g.Input({1, 7, 11, width});
  for (int i = 0; i < 2; ++i) x = g.Op("Relu", {g.BatchNorm(g.Conv(x, 7))});
  x = g.Op("Abs", {x});
  x = g.Op(middle, {g.Conv(x, 7)});
  for (int i = 0; i < 2; ++i) x = g.Op("Tanh", {g.BatchNorm(g.Conv(x, 7))});
  g.Output(x);
  return g;
}

const ComparedValue& FirstDifference(const Comparison& comparison) {
  return comparison.values.at(comparison.first_difference.value());
}

TEST(Compare, CorrectRunsAgreeOnEveryValueThatSurvives) {
  TestGraph g = LayersAround("Cosh");
  const Comparison comparison = Must(CompareWithSettings(ProfiledModelFor(g), Baseline(), {}));
  EXPECT_FALSE(comparison.first_difference || comparison.culprit || comparison.first_nan);
  EXPECT_GE(comparison.values.size(), 8);
  for (const ComparedValue& value : comparison.values) EXPECT_LT(value.error, 1e-4) << value.name;
}

TEST(Compare, NamesAPlantedRule) {
  const Pass faulty{"drop-abs", "", {DropAbs}};
  TestGraph g = LayersAround("Abs");
  const Comparison comparison =
      Must(CompareWithSettings(ProfiledModelFor(g, {}, &faulty), Baseline(), {}));
  const Culprit& culprit = comparison.culprit.value();
  EXPECT_EQ(culprit.kind, Culprit::Kind::kRewrite);
  EXPECT_EQ(culprit.name, "drop-abs");
  EXPECT_EQ(culprit.node, "Abs8");
}

TEST(Compare, NamesAPlantedKernelInEveryLayout) {
  for (const auto layout : {LayoutPreference::kPlain, LayoutPreference::kChannelsLast}) {
    TestGraph g = LayersAround("Cosh", 13);
    const Comparison comparison = Must(
        CompareWithSettings(ProfiledModelFor(g, {.lowering = {.layout = layout}}), Baseline(), {}));
    const Culprit& culprit = comparison.culprit.value();
    EXPECT_EQ(culprit.kind, Culprit::Kind::kKernel);
    EXPECT_EQ(culprit.name, "simd.Cosh.faulty");
    EXPECT_EQ(culprit.node, "Cosh8");
    EXPECT_EQ(FirstDifference(comparison).step->name, "Cosh8");
    // The next node inherits the error, and adds none.
    const ComparedValue& next = comparison.values[*comparison.first_difference + 1];
    EXPECT_GT(next.error, comparison.tolerance);
    EXPECT_LT(next.own_error, 1e-4);
  }
}

TEST(Compare, FindsAPlantedKernelFromTheOutputsAlone) {
  TestGraph g = LayersAround("Cosh", 13);
  const Tensor expected = Must(Interpret(g.graph(), g.samples()))[0];
  const Comparison comparison =
      Must(CompareWithTensors(ProfiledModelFor(g), {{"output_0", expected}}, 1e-3));
  ASSERT_EQ(comparison.values.size(), 1);
  EXPECT_EQ(comparison.culprit.value().name, "simd.Cosh.faulty");
}

TEST(Compare, FindsAFaultThatOnlyATileGroupHas) {
  TestGraph g;
  g.Output(g.Op("Cosh", {g.Op("Tanh", {g.Input({296, kBandedRow})})}));
  EXPECT_FALSE(Must(CompareWithSettings(ProfiledModelFor(g), Baseline(), {})).culprit);

  const ProfiledModel tiled = ProfiledModelFor(g, {.lowering = {.tile_bytes = 4096}});
  const Comparison comparison = Must(CompareWithSettings(tiled, Baseline(), {}));
  EXPECT_EQ(comparison.culprit.value().kind, Culprit::Kind::kMerging);
  EXPECT_GT(FirstDifference(comparison).error, comparison.output_tolerance);
  const Tensor expected = Must(Interpret(g.graph(), g.samples()))[0];
  EXPECT_EQ(Must(CompareWithTensors(tiled, {{"output_0", expected}}, {})).culprit.value().kind,
            Culprit::Kind::kMerging);
}

TEST(Compare, NamesTheKernelThatMakesANan) {
  TestGraph g = LayersAround("Cosh", 17);
  const Comparison comparison = Must(CompareWithSettings(ProfiledModelFor(g), Baseline(), {}));
  EXPECT_EQ(comparison.first_nan.value().name, "Cosh8");
  EXPECT_TRUE(std::isinf(FirstDifference(comparison).error));
  EXPECT_EQ(comparison.culprit.value().name, "simd.Cosh.faulty");
}

TEST(Compare, AModelsOwnNanIsReportedButIsNoDifference) {
  TestGraph g;
  g.Output(g.Op("Neg", {g.Op("Sin", {g.Op("Sqrt", {g.InputWith(Floats({2}, {4, -1}))})})}));
  const Comparison comparison = Must(CompareWithSettings(ProfiledModelFor(g), Baseline(), {}));
  EXPECT_EQ(comparison.first_nan.value().name, "Sqrt0");
  EXPECT_FALSE(comparison.first_difference);
}

TEST(Compare, FollowsValuesThroughSunkTransposes) {
  TestGraph g;
  Value* x = g.Input({1, 6, 6, 6});
  for (int i = 0; i < 3; ++i) {
    x = g.Op("Relu", {g.Transpose(g.Conv(g.Transpose(x, {0, 3, 1, 2}), 6), {0, 2, 3, 1})});
  }
  g.Output(x);
  const Comparison comparison = Must(CompareWithSettings(ProfiledModelFor(g), Baseline(), 1e-5));
  EXPECT_FALSE(comparison.first_difference);
  EXPECT_EQ(std::ranges::count_if(
                comparison.values,
                [](const auto& value) { return value.step && value.step->op == "Conv"; }),
            3);
}

TEST(Compare, BlamesBFloat16) {
  TestGraph g = LayersAround("Cosh");
  const ProfiledModel profiled = ProfiledModelFor(g, {.precision = Precision::kBF16});
  EXPECT_FALSE(Must(CompareWithSettings(profiled, Baseline(), {})).culprit);
  EXPECT_EQ(Must(CompareWithSettings(profiled, Baseline(), 1e-4)).culprit.value().kind,
            Culprit::Kind::kPrecision);
}

// The planted kernel's cosh(0), which should be ones, amid kernels that are right.
Value* NudgedOnes(TestGraph& g) {
  g.Output(g.Conv(g.Input({1, 16, 6, 6}), 16));
  return g.Op("Cosh", {g.Op("Tanh", {g.InputWith(Tensor::Zeros(DataType::kF32, {kNudgedCount}))})});
}

void ExpectAmplifiedKernel(const Comparison& comparison) {
  const Culprit& culprit = comparison.culprit.value();
  EXPECT_EQ(culprit.kind, Culprit::Kind::kKernel);
  EXPECT_EQ(culprit.name, "simd.Cosh.faulty");
  EXPECT_TRUE(culprit.is_amplified);
  EXPECT_TRUE(comparison.worst_output);
}

TEST(Compare, ASmallErrorThatStaysSmallIsNoDifference) {
  TestGraph g;
  g.Output(g.Op("Exp", {NudgedOnes(g)}));
  EXPECT_FALSE(Must(CompareWithSettings(ProfiledModelFor(g), Baseline(), {})).culprit);
}

TEST(Compare, NamesTheKernelWhoseSmallErrorReachesAnOutputOfAnyKind) {
  const auto cast = [](TestGraph& g, Value* x, DataType type) {
    return g.Op("Cast", {x}, {{"to", static_cast<int64_t>(type)}});
  };
  // Adding 1 to this does not change it as a double.
  static constexpr int64_t kHuge = int64_t{1} << 60;
  // Each takes a mask that is true only where the kernel errs.
  const std::vector<std::function<Value*(TestGraph&, Value*)>> endings = {
      [](TestGraph&, Value* mask) { return mask; },
      [&](TestGraph& g, Value* mask) { return cast(g, mask, DataType::kF32); },
      [&](TestGraph& g, Value* mask) { return cast(g, mask, DataType::kU8); },
      [&](TestGraph& g, Value* mask) {
        return g.Op("Add", {cast(g, mask, DataType::kI64), g.Ints({kHuge})});
      },
      [](TestGraph& g, Value* mask) {
        return g.Op("Where", {mask, g.Scalar(NAN), g.Scalar(1)});
      },
  };
  for (size_t i = 0; i < endings.size(); ++i) {
    SCOPED_TRACE(i);
    TestGraph g;
    g.Output(endings[i](g, g.Op("Greater", {NudgedOnes(g), g.Scalar(1)})));
    const ProfiledModel profiled = ProfiledModelFor(g);
    ExpectAmplifiedKernel(Must(CompareWithSettings(profiled, Baseline(), {})));
    const Tensor expected = Must(Interpret(g.graph(), g.samples()))[1];
    const Comparison with_file = Must(CompareWithTensors(profiled, {{"output_1", expected}}, {}));
    EXPECT_EQ(with_file.culprit.value().name, "simd.Cosh.faulty");
  }
}

TEST(Compare, NamesTheKernelWhoseErrorBuildsUp) {
  TestGraph g;
  // Each sine multiplies a difference near zero by 4.
  Value* x = g.Op("Sub", {NudgedOnes(g), g.Scalar(1)});
  for (int i = 0; i < 6; ++i) x = g.Op("Sin", {g.Op("Mul", {x, g.Scalar(4)})});
  g.Output(x);
  ExpectAmplifiedKernel(Must(CompareWithSettings(ProfiledModelFor(g), Baseline(), {})));
}

TEST(Compare, NamesTheRewriteWhoseSmallErrorIsAmplified) {
  const Pass faulty{"nudge-sine", "", {NudgeSine}};
  TestGraph g;
  Value* x = g.InputWith(FloatList({0, 1}));
  g.Output(g.Op("Greater", {g.Op("Sin", {x}), g.Scalar(1e-5)}));
  const Comparison comparison =
      Must(CompareWithSettings(ProfiledModelFor(g, {}, &faulty), Baseline(), {}));
  const Culprit& culprit = comparison.culprit.value();
  EXPECT_EQ(culprit.kind, Culprit::Kind::kRewrite);
  EXPECT_EQ(culprit.name, "nudge-sine");
  EXPECT_TRUE(culprit.is_amplified);
}

TEST(Compare, NamesACulpritInTheOtherRun) {
  TestGraph g = LayersAround("Cosh", 13);
  const Comparison comparison = Must(CompareWithSettings(ProfiledModelFor(g, Baseline()), {}, {}));
  const Culprit& culprit = comparison.culprit.value();
  EXPECT_EQ(culprit.name, "simd.Cosh.faulty");
  EXPECT_TRUE(culprit.is_in_other_run);
}

}  // namespace
}  // namespace strop
