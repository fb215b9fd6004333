// Nothing here is timed: node times are the cost model's, and trials are made up.
#include <limits>

#include "gmock/gmock.h"

#include "kernels/registry.h"
#include "optimizer/lowering/placement.h"
#include "runtime/diagnosis/profile_json.h"
#include "runtime/diagnosis/profiler.h"
#include "schema/graph/op_def.h"
#include "tests/diagnosis/profiled_models.h"

namespace strop {
namespace {

using testing::ElementsAre;
using testing::HasSubstr;
using testing::IsEmpty;
using testing::SizeIs;

using TrialResult = std::function<double(const Settings&)>;

class AdvisorCase {
 public:
  explicit AdvisorCase(TestGraph& graph, const Settings& settings = {})
      : profiled_(ProfiledModelFor(graph, settings)), diagnosis_(Must(Examine(profiled_))) {}

  Evidence& evidence() { return diagnosis_.evidence; }

  // As if the cost model's times had been measured. `share_saved` is of a run.
  AdvisorCase& WithProfile(const TrialResult& share_saved) {
    const double seconds = evidence().NodeSeconds();
    evidence().profile = {seconds,
                          0,
                          {"", 1e11, {{1 << 20, 1e11}}},
                          [=](const Settings& other) { return seconds * share_saved(other); },
                          [] { return std::optional<Settings>(); }};
    return *this;
  }

  // As if the model had run so much faster in each type, with its output moved by `error`.
  AdvisorCase& WithTrials(const std::map<DataType, double>& speedups, double error = 0.02) {
    Measurements& profile = *WithProfile([](auto&) { return 0; }).evidence().profile;
    for (const auto& [type, speedup] : speedups) profile.narrow_types.push_back(type);
    profile.try_type = [=](DataType type) {
      return PrecisionTrial{type, speedups.at(type), {{"y", error, error, 0.5}}};
    };
    return *this;
  }

  Json AsJson() {
    diagnosis_.advice = Advise(evidence());
    return AdviceToJson(diagnosis_);
  }

  std::vector<Finding> Of(absl::string_view rule) {
    std::vector<Finding> findings = Advise(evidence());
    std::erase_if(findings, [&](const Finding& finding) { return finding.rule != rule; });
    return findings;
  }

  Finding One(absl::string_view rule) {
    const std::vector<Finding> findings = Of(rule);
    EXPECT_THAT(findings, SizeIs(1));
    return findings.at(0);
  }

  std::vector<std::string> NamesIn(const Finding& finding) {
    std::vector<std::string> names;
    for (const int node : finding.nodes) names.push_back(evidence().step(node).name);
    return names;
  }

 private:
  ProfiledModel profiled_;
  Diagnosis diagnosis_;
};

constexpr int64_t kChannels = 16;

// Given channels last, as suits the kernels.
Value* Picture(TestGraph& g) { return g.Transpose(g.Input({1, 96, 96, kChannels}), {0, 3, 1, 2}); }
void OutputPicture(TestGraph& g, Value* x) { g.Output(g.Transpose(x, {0, 2, 3, 1})); }
Value* Pointwise(TestGraph& g, Value* x) {
  return g.Op("Conv", {x, g.Weights({kChannels, kChannels, 1, 1})});
}
Value* ScaleAndShift(TestGraph& g, Value* x) {
  return g.Op("Add",
              {g.Op("Mul", {x, g.Weights({kChannels, 1, 1})}), g.Weights({kChannels, 1, 1})});
}

TestGraph WellBuilt() {
  TestGraph g;
  Value* x = Picture(g);
  for (int i = 0; i < 2; ++i) x = g.Op("Relu", {g.BatchNorm(g.Conv(x, kChannels))});
  OutputPicture(g, x);
  return g;
}

TEST(Advisor, AWellBuiltModelGetsNoAdvice) {
  TestGraph g = WellBuilt();
  AdvisorCase model(g);
  EXPECT_THAT(Advise(model.evidence()), IsEmpty());
  EXPECT_THAT(Advise(model.WithProfile([](auto&) { return -0.5; }).evidence()), IsEmpty());
}

TEST(Advisor, SortsAdviceByTime) {
  TestGraph g = WellBuilt();
  AdvisorCase model(g, {.optimize = false, .lowering = {.backend = Backend::kReference}});
  std::vector<Finding> findings = Advise(model.evidence());
  std::erase_if(findings, [](const Finding& finding) { return finding.action.empty(); });
  ASSERT_GE(findings.size(), 2);
  EXPECT_EQ(findings[0].rule, "fallback");
  EXPECT_TRUE(std::ranges::is_sorted(findings, std::greater(), &Finding::seconds));
}

TEST(BatchNormAdvice, NamesTheFlagThatKeepsItSeparate) {
  TestGraph g = WellBuilt();
  AdvisorCase model(g, {.disabled_passes = {"fold-batch-norm"}});
  const Finding finding = model.One("unfused-batch-norm");
  EXPECT_THAT(model.NamesIn(finding), ElementsAre("BatchNormalization2", "BatchNormalization5"));
  EXPECT_THAT(finding.reason, HasSubstr("without fold-batch-norm"));
  EXPECT_EQ(finding.seconds, 2 * model.evidence().nodes[finding.nodes[0]].seconds);
  EXPECT_THAT(AdvisorCase(g, {.optimize = false}).One("unfused-batch-norm").action,
              HasSubstr("--no-optimize"));
}

TEST(BatchNormAdvice, GivesTheFoldsReasonForANodeAndForArithmetic) {
  for (const bool decomposed : {false, true}) {
    TestGraph g;
    Value* x = Pointwise(g, Picture(g));
    OutputPicture(g, decomposed ? ScaleAndShift(g, x) : g.BatchNorm(x));
    g.Output(g.Op("ReduceMax", {x}));
    EXPECT_THAT(AdvisorCase(g).One("unfused-batch-norm").reason, HasSubstr("is also read by"));
  }
}

TEST(BatchNormAdvice, IsSilentOnWhatOnlyLooksLikeOne) {
  TestGraph g;
  Value* x = Pointwise(g, ScaleAndShift(g, Picture(g)));
  x = ScaleAndShift(
      g, g.Op("InstanceNormalization", {x, g.Weights({kChannels}), g.Weights({kChannels})}));
  OutputPicture(g, g.Op("Mul", {g.Op("Sin", {x}), g.Weights({kChannels, 1, 1})}));
  AdvisorCase model(g);
  // So that no threshold hides them.
  for (PlannedNode& node : model.evidence().nodes) node.seconds = 1;
  EXPECT_THAT(model.Of("unfused-batch-norm"), IsEmpty());
}

TEST(LayoutAdvice, NamesTheNodeThatForcesConversions) {
  TestGraph g;
  Value* x = Pointwise(g, Picture(g));
  x = g.Op("Reshape", {x, g.Ints({2, kChannels, 48, 96})});
  OutputPicture(g, Pointwise(g, x));
  AdvisorCase model(g, {.lowering = {.layout = LayoutPreference::kChannelsLast}});
  const Finding finding = model.One("layout");
  EXPECT_THAT(finding.reason, HasSubstr("forced by node 'Reshape2'"));
  ASSERT_THAT(finding.nodes, SizeIs(2));
  EXPECT_TRUE(ConvertsLayout(model.evidence().step(finding.nodes[0])));
}

TEST(LayoutAdvice, BlamesTheModelsEdges) {
  TestGraph g;
  g.Output(Pointwise(g, g.Input({1, kChannels, 96, 96})));
  AdvisorCase model(g, {.lowering = {.layout = LayoutPreference::kChannelsLast}});
  EXPECT_THAT(model.One("layout").reason, HasSubstr("the model's input and output"));
}

TEST(LayoutAdvice, FaultsAPreferenceOnlyIfATrialDoes) {
  TestGraph g = WellBuilt();
  AdvisorCase model(g, {.lowering = {.layout = LayoutPreference::kChannelsLast}});
  EXPECT_THAT(model.Of("layout"), IsEmpty());
  EXPECT_THAT(model.WithProfile([](auto&) { return 0.01; }).Of("layout"), IsEmpty());
  model.WithProfile([](const Settings& other) {
    return other.lowering.layout == LayoutPreference::kAuto ? 0.3 : 0;
  });
  const Finding finding = model.One("layout");
  EXPECT_EQ(finding.action, "Drop --layout.");
  EXPECT_DOUBLE_EQ(finding.seconds, 0.3 * model.evidence().profile->run_seconds);
}

TEST(LayoutAdvice, ProposesALayoutOnlyIfItRemovesConversionsAndGains) {
  TestGraph g;
  g.Output(Pointwise(g, g.Input({1, kChannels, 96, 96})));
  AdvisorCase model(g, {.lowering = {.layout = LayoutPreference::kChannelsLast}});
  // As if the layout search had made that plan, with its two conversions.
  model.evidence().settings.lowering.layout = LayoutPreference::kAuto;
  const auto action_if_gaining = [&](LayoutPreference faster) {
    model.WithProfile(
        [=](const Settings& other) { return other.lowering.layout == faster ? 0.3 : 0; });
    return model.One("layout").action;
  };
  EXPECT_EQ(action_if_gaining(LayoutPreference::kPlain), "Use --layout plain.");
  EXPECT_EQ(action_if_gaining(LayoutPreference::kChannelsLast), "");
  EXPECT_EQ(action_if_gaining(LayoutPreference::kAuto), "");
}

TEST(FallbackAdvice, WithoutAProfileNeedsABetterPlan) {
  TestGraph g = WellBuilt();
  AdvisorCase model(g, {.lowering = {.backend = Backend::kEigen}});
  const double seconds = model.evidence().NodeSeconds();
  model.evidence().replan = [=](const Settings&) { return PlanOutline{seconds}; };
  EXPECT_THAT(model.Of("fallback"), IsEmpty());
}

TEST(FallbackAdvice, SaysWhyTheFasterKernelDeclined) {
  for (const float alpha : {1.0F, 0.5F}) {
    TestGraph g;
    g.Output(g.Op("Gemm", {g.Input({128, 128}), g.Input({128, 128})}, {{"alpha", alpha}}));
    AdvisorCase model(g);
    if (alpha == 1) {
      EXPECT_THAT(model.Of("fallback"), IsEmpty());
    } else {
      EXPECT_THAT(model.One("fallback").reason, HasSubstr("declined because alpha is not 1"));
    }
  }
}

TEST(FallbackAdvice, NamesThePreferenceThatHoldsFasterKernelsBack) {
  TestGraph g = WellBuilt();
  AdvisorCase model(g, {.lowering = {.backend = Backend::kEigen}});
  EXPECT_EQ(model.One("fallback").action, "Drop --backend.");
  EXPECT_THAT(model.WithProfile([](auto&) { return 0; }).Of("fallback"), IsEmpty());
}

TEST(FallbackAdvice, FindsEmulatedBFloat16) {
  TestGraph g = WellBuilt();
  AdvisorCase model(g, {.lowering = {.backend = Backend::kEigen}, .precision = Precision::kBF16});
  model.WithProfile(
      [](const Settings& other) { return other.precision == Precision::kF32 ? 0.5 : 0; });
  EXPECT_THAT(model.One("fallback").reason, HasSubstr("bf16 is emulated"));
}

// Two int8 convolutions, with a float operator or nothing between them, and float outputs.
TestGraph QuantizedAround(absl::string_view op) {
  TestGraph g;
  Value* scale = g.Scalar(0.05);
  Value* zero = g.Fixed(Tensor::Scalar(DataType::kI8, 0));
  const auto round = [&](Value* x) {
    return g.Op("DequantizeLinear", {g.Op("QuantizeLinear", {x, scale, zero}), scale, zero});
  };
  const auto convolve = [&](Value* x) {
    Value* stored =
        g.Fixed(g.random().Uniform({kChannels, kChannels, 1, 1}, -60, 60, DataType::kI8));
    return round(g.Op("Conv", {x, g.Op("DequantizeLinear", {stored, scale, zero})}));
  };
  Value* x = convolve(round(Picture(g)));
  if (!op.empty()) x = round(g.Op(op, {x, g.Weights({kChannels}), g.Weights({kChannels})}));
  OutputPicture(g, g.Op("Sin", {convolve(x)}));
  return g;
}

TEST(QuantizationAdvice, FindsAFloatIslandWithItsShores) {
  TestGraph g = QuantizedAround("InstanceNormalization");
  AdvisorCase model(g);
  for (PlannedNode& node : model.evidence().nodes) node.seconds = 1;
  const Finding finding = model.One("quantization");
  EXPECT_THAT(finding.reason, HasSubstr("no integer form of InstanceNormalization"));
  EXPECT_EQ(finding.action, "");
  std::vector<std::string> ops;
  for (const int node : finding.nodes) ops.push_back(MainOp(model.evidence().step(node)));
  std::erase(ops, "ConvertLayout");
  EXPECT_THAT(ops, ElementsAre("DequantizeLinear", "InstanceNormalization", "QuantizeLinear"));
}

TEST(QuantizationAdvice, IsSilentOnFloatsAtTheEdges) {
  TestGraph g = QuantizedAround("");
  EXPECT_THAT(AdvisorCase(g).Of("quantization"), IsEmpty());
  EXPECT_THAT(AdvisorCase(g, {.disabled_passes = {"fuse-quantized"}}).One("quantization").action,
              HasSubstr("--disable-pass"));
}

TEST(PrecisionAdvice, GivesEachTrialsGainAndHowFarTheOutputMoved) {
  TestGraph g = WellBuilt();
  AdvisorCase model(g);
  EXPECT_THAT(model.Of("precision"), IsEmpty());
  const std::vector<Finding> findings =
      model.WithTrials({{DataType::kBF16, 1.8}, {DataType::kI8, 2.4}}).Of("precision");
  ASSERT_THAT(findings, SizeIs(2));
  EXPECT_THAT(findings[0].reason, HasSubstr("2.40 times as fast. Output 'y' moved by 2%"));
  EXPECT_THAT(findings[0].action, HasSubstr("--quantize int8"));
  EXPECT_THAT(findings[1].action, HasSubstr("--precision bf16"));
  EXPECT_DOUBLE_EQ(findings[1].seconds, model.evidence().profile->run_seconds * (1 - 1 / 1.8));

  const Json json = model.AsJson().Items().at(1);
  EXPECT_EQ(json["type"].AsText(), "bf16");
  EXPECT_EQ(json["speedup"].AsNumber(), 1.8);
  EXPECT_EQ(json["outputs"].Items().at(0)["relative_error"].AsNumber(), 0.02);
}

TEST(PrecisionAdvice, AdvisesNeitherASmallGainNorARuinedOutput) {
  TestGraph g = WellBuilt();
  AdvisorCase model(g);
  EXPECT_THAT(model.WithTrials({{DataType::kF16, 1.08}, {DataType::kI8, 0.7}}).Of("precision"),
              IsEmpty());
  for (const double error : {0.6, std::numeric_limits<double>::infinity()}) {
    const Finding finding = model.WithTrials({{DataType::kI8, 2}}, error).One("precision");
    EXPECT_EQ(finding.action, "");
    EXPECT_THAT(finding.reason, HasSubstr("too far"));
  }
}

TEST(PrecisionAdvice, NeverTellsAQuantizedModelToQuantize) {
  TestGraph g = QuantizedAround("");
  g.Output(g.Conv(Picture(g), kChannels));
  AdvisorCase model(g);
  const Finding finding =
      model.WithTrials({{DataType::kBF16, 1.5}, {DataType::kI8, 3}}).One("precision");
  EXPECT_THAT(finding.action, HasSubstr("bf16"));
}

// The sum can go into the convolution only if neither side may be broadcast.
TestGraph SumOfDynamicInputs(bool same_input) {
  TestGraph g;
  const auto picture = [&] {
    return g.Transpose(g.DynamicInput({1, -96, -96, kChannels}), {0, 3, 1, 2});
  };
  Value* x = picture();
  Value* product = Pointwise(g, x);
  OutputPicture(g, g.Op("Add", {product, same_input ? x : picture()}));
  return g;
}

TEST(DynamicShapeAdvice, NamesTheNodesThatKnownSizesRemove) {
  TestGraph g = SumOfDynamicInputs(/*same_input=*/false);
  AdvisorCase model(g);
  const Finding finding = model.One("dynamic-shape");
  EXPECT_THAT(model.NamesIn(finding), ElementsAre(testing::StartsWith("Add")));
  EXPECT_THAT(finding.action, HasSubstr("=1x96x96x16' --shape"));
  EXPECT_THAT(model.WithProfile([](auto&) { return 0; }).Of("dynamic-shape"), IsEmpty());
}

TEST(DynamicShapeAdvice, FindsBindingWithinEveryRun) {
  TestGraph g = SumOfDynamicInputs(/*same_input=*/true);
  AdvisorCase model(g);
  Measurements& profile = *model.WithProfile([](auto&) { return 0; }).evidence().profile;
  profile.rebinding_seconds = profile.run_seconds / 2;
  EXPECT_THAT(model.One("dynamic-shape").reason, HasSubstr("change within a run"));
}

TEST(DynamicShapeAdvice, IsSilentIfDynamicDimensionsCostNothing) {
  TestGraph g = SumOfDynamicInputs(/*same_input=*/true);
  EXPECT_THAT(AdvisorCase(g).WithProfile([](auto&) { return 0.5; }).Of("dynamic-shape"), IsEmpty());
}

// Has measured the reference to be best, for everything.
class ReferenceIsFastest final : public MeasuredChoices {
  std::vector<Choice> For(const Problem& plain, const Target& /*target*/) const override {
    Choice choice = InLayout(plain, {});
    choice.kernel = ReferenceKernel(plain.op->id);
    return {choice};
  }
};

TEST(UntunedAdvice, NeedsUntunedNodesAndATrialThatGains) {
  TestGraph g = WellBuilt();
  Settings tuned{.lowering = {.measured = std::make_shared<ReferenceIsFastest>()}};
  const auto with_trial = [&](AdvisorCase& model, double share) -> AdvisorCase& {
    model.WithProfile([=](const Settings& other) { return other.lowering.measured ? share : 0; });
    model.evidence().profile->tune_briefly = [&] { return tuned; };
    return model;
  };
  AdvisorCase model(g);
  EXPECT_THAT(model.Of("untuned"), IsEmpty());
  EXPECT_THAT(with_trial(model, 0.01).Of("untuned"), IsEmpty());
  const Finding finding = with_trial(model, 0.2).One("untuned");
  EXPECT_THAT(model.NamesIn(finding), ElementsAre("Conv1", "Conv4"));
  EXPECT_THAT(finding.action, HasSubstr("strop tune"));

  AdvisorCase tuned_model(g, tuned);
  EXPECT_THAT(with_trial(tuned_model, 0.2).Of("untuned"), IsEmpty());
}

TEST(ThreadsAdvice, FindsMoreThanTheQuota) {
  TestGraph g = WellBuilt();
  AdvisorCase model(g, {.threads = 2});
  ASSERT_EQ(model.evidence().threads_used, 2);
  model.evidence().usable_cpus = 2;
  EXPECT_THAT(model.Of("threads"), IsEmpty());
  model.evidence().usable_cpus = 1;
  EXPECT_EQ(model.One("threads").action, "Use --threads 1.");
  EXPECT_THAT(model.WithProfile([](auto&) { return -0.02; }).Of("threads"), IsEmpty());
}

TEST(ThreadsAdvice, FindsTheFewestThatDoAsWell) {
  TestGraph g = WellBuilt();
  AdvisorCase model(g);
  model.evidence().threads_used = model.evidence().usable_cpus = 16;
  model.WithProfile([](const Settings& other) { return other.threads >= 4 ? 0.1 : -0.5; });
  EXPECT_EQ(model.One("threads").action, "Use --threads 4.");
  EXPECT_THAT(model.WithProfile([](auto&) { return -0.3; }).Of("threads"), IsEmpty());
}

}  // namespace
}  // namespace strop
