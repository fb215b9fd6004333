// The tuner's decisions, on scripted times.
#include "optimizer/tuning/tuner.h"

#include <set>

#include "gmock/gmock.h"

#include "kernels/core/binder.h"
#include "kernels/registry.h"
#include "optimizer/lowering/placement.h"
#include "optimizer/lowering/program.h"
#include "runtime/tuning/tune_model.h"
#include "schema/ops/activation.h"
#include "schema/ops/convolution.h"
#include "schema/support/hash_table.h"
#include "schema/support/log.h"
#include "tests/support/execute.h"
#include "tests/support/test_graph.h"
#include "tests/tuning/scripted_clock.h"

namespace strop {
namespace {

using testing::ElementsAre;
using testing::HasSubstr;

constexpr double kNoDeadline = 1e9;
constexpr WeightPlace kWarm = WeightPlace::kCoreCache;

class Tuning : public testing::Test, public TestGraph {
 protected:
  void SetUp() override {
    if (!HasBackend(Backend::kSimd)) GTEST_SKIP() << "needs several kernels to choose from";
    SetLogSink([this](const std::string& warning) { warnings_.push_back(warning); });
  }
  void TearDown() override { SetLogSink(nullptr); }

  Value* Pointwise(Value* x, int64_t channels) {
    return Op("Conv", {x, Weights({channels, (*x->dims())[1], 1, 1})});
  }

  TuningResults Tune(TuningClock& clock, double deadline = kNoDeadline,
                     const TuningResults& known = {}) {
    Tuner tuner(0, clock);
    EXPECT_TRUE(Succeeds(tuner.AddGraph(graph(), 1)));
    order_.clear();
    return tuner.Run(deadline, known, [&](const TuningProgress& p) { order_.push_back(p.node); });
  }

  // For the first node.
  Choice Chosen(const TuningResults& results, int threads = 1) {
    const LoweringOptions options{.measured = std::make_shared<TunedChoices>(results, kWarm)};
    return Must(ChooseKernels(graph(), options, threads)).choices.front();
  }

  TuningTask FirstTask() {
    const Choice usual = Chosen({});
    return {Problem::Of(graph().nodes().front()), 1, usual.kernel, usual.placement};
  }

  // `rival` takes this share of the time that all others take.
  TuningResults TuneFavouring(const std::string& rival, double share) {
    ScriptedClock clock([&](const Choice& c) { return c.kernel->Name() == rival ? share : 1.0; });
    return Tune(clock);
  }

  std::vector<std::string> order_;
  std::vector<std::string> warnings_;
};

TEST_F(Tuning, KeysDifferInEverythingThatCanChangeTheWinner) {
  Value* x = Input({1, 8, 9, 9});
  Value* w = Weights({8, 8, 3, 3});
  Value* y = Op("Conv", {x, w});
  Op("Conv", {Input({2, 8, 9, 9}), w});
  Op("Conv", {Input({1, 8, 9, 10}), w});
  Op("Conv", {Input({1, 4, 9, 9}), Weights({8, 4, 3, 3})});
  Op("Conv", {x, Weights({6, 8, 3, 3})});
  Op("Conv", {x, Weights({8, 8, 3, 1})});
  Op("Conv", {x, Input({8, 8, 3, 3})});
  Op("Conv", {x, Weights({8, 4, 3, 3})}, {{"group", 2}});
  Op("Conv", {x, w}, {{"strides", Dims{2, 2}}});
  Op("Conv", {x, w}, {{"dilations", Dims{2, 2}}});
  Op("Conv", {x, w}, {{"pads", Dims{1, 1, 0, 0}}});
  Op("Conv", {x, w}, {{"pads", Dims{0, 0, 1, 1}}});
  Op("Conv", {x, w, Weights({8})});
  Op("Conv", {x, w, nullptr, y});
  Op("Conv", {x, w}, AttributesOf(Activation{Activation::Kind::kRelu}));
  Op("Conv",
     {Input({1, 8, 9, 9}, DataType::kBF16), Fixed(Tensor::Zeros(DataType::kBF16, {8, 8, 3, 3}))});

  std::vector<TuningKey> keys;
  for (const Node& node : graph().nodes())
    keys.push_back(TuningKey::Of(Problem::Of(node), kWarm, 1));
  const Problem first = Problem::Of(graph().nodes().front());
  keys.push_back(TuningKey::Of(first, WeightPlace::kMemory, 1));
  keys.push_back(
      TuningKey::Of(InLayout(first, NativePlacements(first, HostTarget())[1]).problem, kWarm, 1));
  keys.emplace_back(keys.front()).device += " and more";
  ++keys.emplace_back(keys.front()).version;
  keys.push_back(TuningKey::Of(first, kWarm, 2));
  std::set<std::string> texts;
  for (const TuningKey& key : keys) texts.insert(key.ToString());
  EXPECT_EQ(texts.size(), keys.size());
  EXPECT_EQ(std::set(keys.begin(), keys.end()).size(), keys.size());
  const HashSet<TuningKey> hashed(keys.begin(), keys.end());
  EXPECT_EQ(hashed.size(), keys.size());

  // Other weights of the same shape pose the same problem.
  const Value* twin = Op("Conv", {x, Weights({8, 8, 3, 3})});
  EXPECT_TRUE(hashed.contains(TuningKey::Of(Problem::Of(*twin->producer), kWarm, 1)));
  EXPECT_THAT(keys.front().ToString(),
              HasSubstr("Conv(float32 1x8x9x9 nchw, float32 8x8x3x3 constant) -> float32 1x8x7x7"));
  EXPECT_THAT(keys.front().ToString(),
              HasSubstr(std::string(InstructionSetOf(HostTarget().features).name)));
}

TEST_F(Tuning, OnlyAClearlyFasterKernelDisplacesTheCostModelsPick) {
  Output(Pointwise(Input({1, 32, 12, 12}), 64));
  const Choice usual = Chosen({});
  EXPECT_TRUE(usual.tunable);
  EXPECT_FALSE(usual.tuned);
  const std::string rival = "simd.Conv.direct_other_panels";

  const Choice close = Chosen(TuneFavouring(rival, 0.99));
  EXPECT_EQ(close.kernel, usual.kernel);
  EXPECT_TRUE(close.tuned);

  const TuningResults results = TuneFavouring(rival, 0.9);
  EXPECT_EQ(Chosen(results).kernel->Name(), rival);
  Executor executor(Compile(graph(), {.measured = std::make_shared<TunedChoices>(results, kWarm)}),
                    1);
  EXPECT_TRUE(AllNear(Must(Execute(executor, samples())), Must(Interpret(graph(), samples()))));
  EXPECT_THAT(Must(executor.DescribePlan()).steps,
              testing::Contains(testing::Field(&StepInfo::tuned, true)));
  EXPECT_THAT(warnings_, ElementsAre());
}

TEST_F(Tuning, ResultsServeAllLayoutsOfANodeOrNone) {
  Output(Pointwise(Input({1, 32, 12, 12}), 64));
  const TuningResults results = TuneFavouring("", 1);
  ASSERT_GT(results.size(), 1U);
  EXPECT_TRUE(Chosen(results).tuned);
  for (const auto& [key, times] : results) {
    TuningResults fewer = results;
    fewer.erase(key);
    EXPECT_FALSE(Chosen(fewer).tuned) << key.ToString();
  }
}

TEST_F(Tuning, AKernelThatIsUnknownOrDeclinesIsNotPicked) {
  Output(Pointwise(Input({1, 32, 12, 12}), 64));
  TuningResults results = TuneFavouring("", 1);
  for (auto& [key, times] : results) {
    times.insert(times.end(), {{"simd.Conv.winograd4", 1e-9}, {"gpu.Conv", 1e-9}});
  }
  EXPECT_EQ(Chosen(results).kernel, Chosen({}).kernel);
}

TEST_F(Tuning, TimesForDynamicSizesServeNearOnes) {
  Value* weights = Weights({64, 32, 1, 1});
  Output(Op("Conv", {DynamicInput({1, 32, -24, -24}), weights}));
  const Stage stage = CutIntoStages(graph()).front();
  const auto at = [&](int64_t height, int64_t width) {
    return Must(SpecializeFirst(stage, {Dims{1, 32, height, width}})).graph;
  };
  const std::string rival = "simd.Conv.direct_other_panels";
  ScriptedClock clock([&](const Choice& c) { return c.kernel->Name() == rival ? 0.5 : 1.0; });
  Tuner tuner(0, clock);
  ASSERT_TRUE(Succeeds(tuner.AddGraph(at(24, 24), 1)));
  const TuningResults results = tuner.Run(kNoDeadline);
  EXPECT_THAT(results.begin()->first.problem, HasSubstr("1x32x?x?"));
  EXPECT_THAT(clock.timed, testing::Each(testing::Not(HasSubstr("onednn"))));

  const LoweringOptions options{.measured = std::make_shared<TunedChoices>(results, kWarm)};
  const auto chosen = [&](const Graph& sized) {
    return Must(ChooseKernels(sized, options, 1)).choices.front();
  };
  EXPECT_EQ(chosen(at(10, 31)).kernel->Name(), rival);
  EXPECT_DOUBLE_EQ(chosen(at(48, 24)).seconds, 2 * chosen(at(24, 24)).seconds);
  EXPECT_FALSE(chosen(at(100, 100)).tuned);
  EXPECT_FALSE(chosen(at(4, 4)).tuned);
}

TEST_F(Tuning, ALayoutMustPayForItsConversions) {
  Output(Pointwise(Input({1, 32, 12, 12}), 64));
  const Problem plain = FirstTask().plain;
  const auto layout_if_plain_takes = [&](double seconds) {
    TuningResults results;
    for (const Placement& placement : NativePlacements(plain, HostTarget())) {
      auto& times = results[TuningKey::Of(InLayout(plain, placement).problem, kWarm, 1)];
      if (placement == Placement()) times = {{"reference.Conv", seconds}};
      if (placement == FirstTask().default_placement) times = {{"simd.Conv.direct", 10e-6, true}};
    }
    return Chosen(results).placement.layout.Name(4);
  };
  // Converting the input and the output costs about 8 microseconds.
  EXPECT_EQ(layout_if_plain_takes(13e-6), "nchw");
  EXPECT_EQ(layout_if_plain_takes(30e-6), "nhwc");
}

TEST_F(Tuning, OneDnnContendsInItsLayoutsAndTheHopelessDoNot) {
  Output(Conv(Input({1, 32, 14, 14}), 32));
  std::set<std::string> choices;
  for (const Choice& choice : ListTuningCandidates(FirstTask())) {
    choices.insert(choice.kernel->Name() + (choice.placement.layout.block() ? " blocked" : ""));
  }
  EXPECT_THAT(choices, testing::IsSupersetOf(
                           {"simd.Conv.direct", "simd.Conv.winograd2", "simd.Conv.winograd4"}));
  EXPECT_FALSE(choices.contains("reference.Conv"));
  if (!HasBackend(Backend::kOneDnn) || !HostTarget().Has(feature::kAvx2)) return;
  EXPECT_THAT(choices, testing::IsSupersetOf({"onednn.Conv", "onednn.Conv blocked"}));
  EXPECT_FALSE(choices.contains("eigen.Conv"));
}

TEST_F(Tuning, CandidatesTakeTurnsAndTheirBestTimeCounts) {
  Output(Pointwise(Input({1, 32, 12, 12}), 64));
  const size_t count = ListTuningCandidates(FirstTask()).size();
  size_t calls = 0;
  // All rounds but one are slowed by noise.
  ScriptedClock clock([&](const Choice&) { return calls++ / count == 4 ? 1.0 : 1.3; });
  for (const auto& [key, times] : Tune(clock)) {
    for (const KernelTime& time : times) EXPECT_EQ(time.seconds, 1.0) << time.kernel;
  }
}

const KernelDef& DirectConvolution() {
  const auto kernels = KernelsFor(op::kConv);
  return *std::ranges::find(kernels, "direct", &KernelDef::variant);
}

template <int64_t kElement>
void Spoil(const KernelCall& call, Region /*whole*/) {
  call.Out<float>()[kElement] += 0.1F;
}

// A kernel that is right but for one element.
template <int64_t kElement>
KernelDef Faulty() {
  KernelDef faulty = DirectConvolution();
  faulty.variant = "faulty";
  faulty.bind = [](const Problem& problem, Binder& binder) {
    absl::Status status = DirectConvolution().bind(problem, binder);
    binder.AddPhase<Spoil<kElement>>(1, 0);
    return status;
  };
  return faulty;
}

TEST_F(Tuning, AWrongKernelIsLeftOutEvenWhereTheReferenceIsOnlySampled) {
  Output(Conv(Input({1, 32, 20, 20}), 32));
  const TuningTask task = FirstTask();
  const KernelDef wrong_first = Faulty<0>();
  const KernelDef wrong_inside = Faulty<5000>();
  std::vector<Choice> choices(2, ListTuningCandidates(task).front());
  ScriptedClock clock([](const Choice&) { return 1.0; });
  KernelBenchmark benchmark(0, clock);

  choices[1].kernel = &wrong_inside;
  EXPECT_FALSE(benchmark.Measure(task, choices, kNoDeadline).empty());
  EXPECT_THAT(clock.timed, testing::Each(task.default_kernel->Name()));
  choices[0].kernel = &wrong_first;
  EXPECT_TRUE(benchmark.Measure(task, choices, kNoDeadline).empty());
  EXPECT_THAT(warnings_,
              ElementsAre(HasSubstr("Conv.faulty"), HasSubstr("differs from the reference")));
}

TEST_F(Tuning, TheMostExpensiveProblemsComeFirstAndTheBudgetEndsTheWork) {
  Value* x = Input({1, 32, 8, 8});
  Output(Pointwise(x, 16));
  Output(Pointwise(x, 128));
  // Together these cost the most.
  for (int i = 0; i < 4; ++i) Output(Pointwise(x, 64));
  ScriptedClock clock([](const Choice&) { return 1.0; });
  Tune(clock);
  EXPECT_THAT(order_, ElementsAre("Conv2", "Conv1", "Conv0"));

  const double deadline = clock.Now() * 1.2;
  const TuningResults first = Tune(clock, deadline);
  EXPECT_THAT(order_, ElementsAre("Conv2"));
  EXPECT_LT(clock.Now(), deadline + 10);  // The round in progress is finished.
  Tune(clock, kNoDeadline, first);
  EXPECT_THAT(order_, ElementsAre("Conv1", "Conv0", "Conv2"));
}

TEST_F(Tuning, ARunFindsTheProblemsInsideBranches) {
  const auto branch = [](int64_t columns) {
    TestGraph inner;
    inner.Output(inner.Op("MatMul", {inner.Input({4, 32}), inner.Weights({32, columns})}));
    return std::make_shared<const Graph>(std::move(inner.graph()));
  };
  Value* condition = InputWith(Tensor::Scalar(DataType::kBool, 1));
  Output(Op("If", {condition, Input({4, 32})},
            {{"then_branch", branch(48)}, {"else_branch", branch(16)}}));
  ScriptedClock clock([](const Choice&) { return 1e-6; });
  const TuningOutcome outcome = Must(
      TuneModel({.model = Compile(graph())->shared_definition(), .inputs = samples()}, {}, clock));
  ASSERT_EQ(outcome.results.size(), 1U);
  EXPECT_THAT(outcome.results.begin()->first.problem, HasSubstr("32x48"));
  EXPECT_EQ(outcome.changed_count, 0);
}

TEST_F(Tuning, WeightsAreAsColdAsTheModelIsLarge) {
  Value* rows = Op("Gather", {Weights({1000, 32}), InputWith(Int64s({2}, {0, 1}))});
  Output(Op("MatMul", {rows, Weights({32, 16})}));
  const size_t traffic = WeightTraffic(Compile(graph())->definition());
  EXPECT_EQ(traffic, 32 * 16 * sizeof(float));
  EXPECT_EQ(PlaceOfWeights(traffic), kWarm);
  EXPECT_EQ(PlaceOfWeights(size_t{1} << 31), WeightPlace::kMemory);
}

}  // namespace
}  // namespace strop
