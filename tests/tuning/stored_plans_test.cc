// Plans and packed weights, through a file and back.
#include "optimizer/lowering/stored_plans.h"

#include <functional>
#include <map>

#include "gmock/gmock.h"

#include "kernels/registry.h"
#include "optimizer/tuning/tuner.h"
#include "runtime/loader/load.h"
#include "runtime/tuning/make_plans.h"
#include "schema/formats/strop/container.h"
#include "schema/formats/strop/writer/writer.h"
#include "schema/ops/quantized/quantized.h"
#include "schema/os/file.h"
#include "schema/support/log.h"
#include "tests/support/execute.h"
#include "tests/support/scratch_folder.h"
#include "tests/support/test_graph.h"
#include "tests/tuning/scripted_clock.h"

namespace strop {
namespace {

using testing::ElementsAre;
using testing::HasSubstr;
using Plans = std::vector<StoredPlan>;

class StoredPlans : public testing::Test, public TestGraph {
 protected:
  struct Outcome {
    int packed = 0;
    std::vector<std::string> reasons;
    std::vector<std::string> kernels;
    std::vector<Tensor> outputs;
  };

  void SetUp() override {
    if (!HasBackend(Backend::kSimd)) GTEST_SKIP() << "needs microkernels";
  }

  // With a view, memory-order nodes and three kinds of packing. It is large enough for threads.
  void BuildNetwork(const Dims& input = {1, -24, -24, 32}) {
    Value* x = Transpose(DynamicInput(input), {0, 3, 1, 2});
    large_weights_ = Weights({48, 32, 3, 3}, -0.1, 0.1);
    x = Op("Sigmoid", {Op("Conv", {x, large_weights_, Weights({48})})});
    x = Op("Conv", {x, Weights({48, 1, 3, 3})}, {{"group", 48}});
    Output(Op("Softmax", {Op("Conv", {x, Weights({24, 48, 1, 1})})}, {{"axis", 1}}));
  }

  const ModelDefinition& Definition() {
    if (model_ == nullptr) model_ = Compile(graph())->shared_definition();
    return *model_;
  }

  std::vector<PlannedStage> Stages(int threads = 1) {
    Definition();
    return Must(DryRun::Of({.model = model_, .inputs = samples(), .threads = threads}))
        .TakeStages();
  }

  Plans ForThisClass() {
    return Must(
        MakeTargetPlans(Definition(), Stages(), CpuClassOf(HostTarget().features).cpu_class));
  }

  LoweringOptions Favouring(const std::string& kernel, int threads) {
    ScriptedClock clock([&](const Choice& c) { return c.kernel->Name() == kernel ? 1e-3 : 1e-2; });
    Tuner tuner(0, clock);
    EXPECT_TRUE(Succeeds(tuner.AddGraph(Stages(threads).front().example.graph, threads)));
    return {.measured = std::make_shared<TunedChoices>(tuner.Run(1e9), WeightPlace::kCoreCache)};
  }
  Plans TunedFor(const std::string& kernel, int threads) {
    return Must(MakeTunedPlans(Definition(), Stages(threads), Favouring(kernel, threads), threads));
  }

  std::string FileWith(const Plans& plans) {
    EXPECT_TRUE(Succeeds(WriteStrop(*model_, folder_ / "model.strop", plans)));
    return std::string(Must(MapFile(folder_ / "model.strop")).view());
  }

  static Outcome RunBytes(const Bytes& file, const std::vector<Tensor>& inputs, int threads = 1,
                          const LoweringOptions& options = {},
                          const LoadOptions& load = {.optimize = false}) {
    Executor executor(
        std::make_shared<CompiledModel>(Must(LoadBytes(file, load)).definition, options), threads);
    Outcome outcome{.outputs = Must(Execute(executor, inputs))};
    outcome.packed = executor.model().pack_count();
    const PlanInfo plan = Must(executor.DescribePlan());
    for (const StoredPlanInfo& stored : plan.stored_plans)
      outcome.reasons.push_back(stored.why_not);
    for (const StepInfo& step : plan.steps) outcome.kernels.push_back(step.kernel);
    return outcome;
  }

  // Checks the numbers too.
  Outcome RunFile(const std::string& file, int threads = 1, const LoweringOptions& options = {}) {
    if (expected_.empty()) {
      Executor reference(Compile(graph(), {.backend = Backend::kReference}), 1);
      expected_ = Must(Execute(reference, samples()));
    }
    Outcome outcome =
        RunBytes(Bytes::CopyOf(file.data(), file.size()), samples(), threads, options);
    EXPECT_TRUE(AllNear(outcome.outputs, expected_));
    return outcome;
  }

  ScratchFolder folder_;
  std::shared_ptr<const ModelDefinition> model_;
  Value* large_weights_ = nullptr;
  std::vector<Tensor> expected_;
};

TEST_F(StoredPlans, ATargetsPlanPacksNothingAtAnyThreadCount) {
  BuildNetwork();
  const std::string file = FileWith(ForThisClass());
  EXPECT_EQ(RunFile(FileWith({})).packed, 3);
  for (const int threads : {1, 2, 3}) {
    const Outcome outcome = RunFile(file, threads);
    EXPECT_EQ(outcome.packed, 0);
    EXPECT_THAT(outcome.reasons, ElementsAre(""));
  }
}

TEST_F(StoredPlans, TheOriginalWeightsAreNotRead) {
  BuildNetwork();
  std::string file = FileWith(ForThisClass());
  const Tensor weights = large_weights_->constant.Load();
  // The first few tell that the layer is a learned one.
  constexpr size_t kSampled = 128;
  const size_t rest = weights.bytes().size() - kSampled;
  file.replace(file.find(std::string(weights.bytes().view())) + kSampled, rest, rest, '\xFF');
  const Outcome outcome = RunBytes(Bytes::CopyOf(file.data(), file.size()), samples(), 1, {},
                                   {.optimize = false, .verifies_weights = false});
  EXPECT_EQ(outcome.outputs, RunFile(FileWith(ForThisClass())).outputs);
}

TEST_F(StoredPlans, ATunedPlanKeepsItsKernelsAndOutranksATargets) {
  // oneDNN is no candidate for dynamic sizes.
  BuildNetwork({1, 24, 24, 32});
  for (const std::string kernel : {"simd.Conv.winograd2", "onednn.Conv"}) {
    if (kernel == "onednn.Conv" &&
        (!HasBackend(Backend::kOneDnn) || !HostTarget().Has(feature::kAvx2)))
      continue;
    Plans plans = ForThisClass();
    MergePlans(TunedFor(kernel, 2), plans);
    MergePlans(TunedFor(kernel, 2), plans);
    const std::string file = FileWith(plans);
    const Outcome tuned = RunFile(file, 2);
    EXPECT_THAT(tuned.reasons, ElementsAre(HasSubstr("another plan"), ""));
    EXPECT_THAT(tuned.kernels, testing::Contains(kernel));
    EXPECT_EQ(tuned.packed, 0);
    EXPECT_EQ(tuned.outputs, RunFile(FileWith({}), 2, Favouring(kernel, 2)).outputs);
    EXPECT_THAT(RunFile(file, 1).reasons, ElementsAre("", HasSubstr("thread count")));
  }
}

TEST_F(StoredPlans, PreferencesAndTheCacheOutrankATargetsPlan) {
  BuildNetwork();
  const std::string file = FileWith(ForThisClass());
  EXPECT_THAT(RunFile(file, 1, {.backend = Backend::kEigen}).reasons,
              ElementsAre(HasSubstr("asked for")));
  EXPECT_THAT(RunFile(file, 1, Favouring("simd.Conv.direct", 1)).reasons,
              ElementsAre(HasSubstr("tuning cache")));
  const LoweringOptions unrelated{
      .measured = std::make_shared<TunedChoices>(TuningResults(), WeightPlace::kMemory)};
  EXPECT_THAT(RunFile(file, 1, unrelated).reasons, ElementsAre(""));
}

TEST_F(StoredPlans, NearSizesFollowThePlanAndFarOnesShareItsWeights) {
  Output(Op("MatMul", {DynamicInput({-16, 256}), Weights({256, 256}, -0.1, 0.1)}));
  const std::string file = FileWith(Must(MakeTunedPlans(Definition(), Stages(), {}, 1)));
  for (const auto& [rows, reason] : {std::pair(5, ""), {20, ""}, {400, "far other input sizes"}}) {
    const std::vector<Tensor> inputs = {random().Uniform({rows, 256})};
    const Outcome outcome = RunBytes(Bytes::CopyOf(file.data(), file.size()), inputs);
    EXPECT_THAT(outcome.reasons, ElementsAre(HasSubstr(reason)));
    EXPECT_EQ(outcome.reasons.at(0).empty(), rows < 400);
    EXPECT_EQ(outcome.packed, 0);
    EXPECT_TRUE(AllNear(outcome.outputs, Must(Interpret(graph(), inputs))));
  }
}

TEST_F(StoredPlans, ATunedKernelServesOtherSizes) {
  BuildNetwork();
  const std::string file = FileWith(TunedFor("simd.Conv.winograd2", 1));
  for (const Dims& dims : {Dims{1, 31, 17, 32}, Dims{1, 5, 100, 32}}) {
    const std::vector<Tensor> inputs = {random().Uniform(dims)};
    const Outcome outcome = RunBytes(Bytes::CopyOf(file.data(), file.size()), inputs);
    EXPECT_THAT(outcome.kernels, testing::Contains("simd.Conv.winograd2"));
    EXPECT_EQ(outcome.packed, 0);
    EXPECT_TRUE(AllNear(outcome.outputs, Must(Interpret(graph(), inputs))));
  }
}

TEST_F(StoredPlans, OfTwoNearPlansTheNearerIsFollowed) {
  Output(Op("MatMul", {DynamicInput({-16, 256}), Weights({256, 256})}));
  Plans plans = ForThisClass();
  const std::vector<Tensor> longer = {random().Uniform({64, 256})};
  const auto stages = Must(DryRun::Of({.model = model_, .inputs = longer})).TakeStages();
  MergePlans(Must(MakeTargetPlans(Definition(), stages, plans.front().cpu)), plans);
  const std::string file = FileWith(plans);
  const auto reasons_at = [&](int64_t rows) {
    return RunBytes(Bytes::CopyOf(file.data(), file.size()), {random().Uniform({rows, 256})})
        .reasons;
  };
  EXPECT_THAT(reasons_at(20), ElementsAre("", HasSubstr("another plan")));
  EXPECT_THAT(reasons_at(50), ElementsAre(HasSubstr("another plan"), ""));
}

TEST_F(StoredPlans, BranchesThatLookAlikeKeepTheirOwnWeights) {
  const auto branch = [](uint64_t seed) {
    TestGraph inner(seed);
    // Derived while planning, so only the stage's name tells them apart.
    Value* weights = inner.Transpose(inner.Weights({32, 32}), {1, 0});
    inner.Output(inner.Op("MatMul", {inner.Input({4, 32}), weights}));
    return std::make_shared<const Graph>(std::move(inner.graph()));
  };
  Value* condition = InputWith(Tensor::Scalar(DataType::kBool, 1));
  Output(Op("If", {condition, Input({4, 32})},
            {{"then_branch", branch(1)}, {"else_branch", branch(2)}}));
  const std::string file = FileWith(ForThisClass());
  const Outcome taken = RunFile(file);
  EXPECT_EQ(taken.packed, 0);
  EXPECT_THAT(taken.reasons, testing::Each(""));

  const std::vector<Tensor> other = {Tensor::Scalar(DataType::kBool, 0), samples()[1]};
  Executor plain(Compile(graph()), 1);
  EXPECT_TRUE(AllNear(RunBytes(Bytes::CopyOf(file.data(), file.size()), other).outputs,
                      Must(Execute(plain, other))));
}

TEST_F(StoredPlans, APlanThatDoesNotFitIsIgnored) {
  BuildNetwork();
  const std::vector<std::pair<std::function<void(StoredPlan&)>, std::string>> faults = {
      {[](StoredPlan& plan) { ++plan.version; }, "another release"},
      {[](StoredPlan& plan) { plan.cpu = "riscv"; }, "class of CPU"},
      {[](StoredPlan& plan) { plan.onednn = "0.9"; }, "oneDNN"},
      {[](StoredPlan& plan) { ++plan.fingerprint; }, "does not fit"},
      {[](StoredPlan& plan) { plan.steps.pop_back(); }, "does not fit"},
      {[](StoredPlan& plan) { plan.steps[1].variant = "missing"; }, "does not fit"},
      {[](StoredPlan& plan) { plan.steps[1].variant = "depthwise"; }, "does not fit"},
      {[](StoredPlan& plan) {
         plan.steps[2].order = {0, 1, 1, 9};
       },
       "does not fit"},
      {[](StoredPlan& plan) { plan.steps[2].block = 3; }, "does not fit"},
      {[](StoredPlan& plan) { plan.steps[2].placement = 3; }, "does not fit"},
  };
  for (const auto& [fault, reason] : faults) {
    Plans plans = ForThisClass();
    fault(plans.front());
    EXPECT_THAT(RunFile(FileWith(plans)).reasons, ElementsAre(HasSubstr(reason)));
  }
}

TEST_F(StoredPlans, WeightsThatDoNotFitArePackedAgain) {
  BuildNetwork();
  const std::vector<std::function<void(PackedWeights&)>> faults = {
      [](PackedWeights& packed) { packed.descriptor += "0"; },
      [](PackedWeights& packed) { packed.bytes = packed.bytes.Slice(0, packed.bytes.size() - 4); },
      [](PackedWeights& packed) { packed.input = 2; },
      [](PackedWeights& packed) { packed.input = 99; }};
  for (const auto& fault : faults) {
    Plans plans = ForThisClass();
    fault(plans.front().steps[1].weights.at(0));
    EXPECT_EQ(RunFile(FileWith(plans)).packed, 1);
  }
}

TEST_F(StoredPlans, AnyPlacementThatPassesTheChecksGivesTheRightNumbers) {
  Value* x = Op("Add", {Input({2, 5, 3, 4}), Weights({5, 1, 1})});
  x = Op("Concat", {Op("Relu", {x}), x}, {{"axis", 2}});
  x = Op("ReduceMax", {Transpose(Op("Mul", {x, Input({6, 4})}), {0, 2, 3, 1}), Ints({2})},
         {{"keepdims", 0}});
  Output(Op("Softmax", {Op("Unsqueeze", {x, Ints({1})})}));
  const Plans sound = ForThisClass();
  int followed = 0;
  for (int trial = 0; trial < 150; ++trial) {
    Plans plans = sound;
    StoredStep& step = plans[0].steps[random().Int(0, std::ssize(plans[0].steps) - 1)];
    const Dims order = random().Permutation(random().Pick<int64_t>({0, 3, 4, 4}));
    step.order.assign(order.begin(), order.end());
    step.placement = random().Pick<uint8_t>({0, 1, 2, 2, 2, 3});
    step.block = random().Pick<uint8_t>({0, 0, 8, 16});
    followed += RunFile(FileWith(plans)).reasons.front().empty();
  }
  EXPECT_GT(followed, 20);
}

TEST_F(StoredPlans, DamagedPlansGiveAWarningAndTheModelStillRuns) {
  BuildNetwork();
  std::string file = FileWith(ForThisClass());
  file[file.rfind("depthwise")] ^= 1;
  std::vector<std::string> warnings;
  SetLogSink([&](const std::string& warning) { warnings.push_back(warning); });
  EXPECT_EQ(RunFile(file).packed, 3);
  SetLogSink(nullptr);
  EXPECT_THAT(warnings, ElementsAre(HasSubstr("plans are damaged")));
}

TEST_F(StoredPlans, AGraphThatChangesWhileLoadingLosesItsPlans) {
  BuildNetwork();
  FileWith(ForThisClass());
  const ModelDefinition optimized = Must(LoadFile(folder_ / "model.strop")).definition;
  EXPECT_EQ(optimized.plans, nullptr);
  EXPECT_THAT(optimized.why_no_plans, HasSubstr("as stored"));
}

TEST_F(StoredPlans, MisalignedMemoryIsCopiedNotPacked) {
  BuildNetwork();
  const std::string file = FileWith(ForThisClass());
  const std::string shifted = std::string(16, ' ') + file;
  const Outcome outcome =
      RunBytes(Bytes::CopyOf(shifted.data(), shifted.size()).Slice(16, file.size()), samples());
  EXPECT_EQ(outcome.packed, 0);
  EXPECT_EQ(outcome.outputs, RunFile(file).outputs);
}

TEST_F(StoredPlans, EqualPackedWeightsAreStoredOnce) {
  BuildNetwork();
  Plans plans;
  std::vector<size_t> sizes;
  for (const char* cpu : {"aarch64", "aarch64-dot"}) {
    MergePlans(Must(MakeTargetPlans(Definition(), Stages(), cpu)), plans);
    sizes.push_back(FileWith(plans).size());
  }
  ASSERT_EQ(plans.size(), 2U);
  EXPECT_LT(sizes[1] - sizes[0], 1024U);
}

// Files in use hold these bytes under these descriptors. If a form has to change, change its
// descriptor too, or raise kStoredPlanVersion.
TEST_F(StoredPlans, ADescriptorKeepsItsMeaning) {
  const auto counting = [&](DataType type, const Dims& dims) {
    std::vector<double> values(ElementCount(dims));
    for (size_t i = 0; i < values.size(); ++i) values[i] = static_cast<double>(i % 127);
    return Fixed(TensorOf(type, dims, values));
  };
  Value* x = Input({1, 24, 16, 16});
  Output(Op("Conv", {x, counting(DataType::kF32, {22, 24, 2, 2})}));
  Output(Op("Conv", {x, counting(DataType::kF32, {24, 1, 3, 3})}, {{"group", 24}}));
  const Attributes attrs = AttributesOf(Requantization::None());
  Output(Op("QuantizedMatMul",
            {InputWith(Tensor::Zeros(DataType::kI8, {8, 30})), counting(DataType::kI8, {30, 22})},
            attrs));

  std::map<std::string, uint32_t> checksums;
  for (const char* cpu : {"aarch64", "aarch64-dot", "aarch64-i8mm"}) {
    const Plans plans = Must(MakeTargetPlans(Definition(), Stages(), cpu));
    for (const StoredStep& step : plans.front().steps) {
      for (const PackedWeights& packed : step.weights)
        checksums[packed.descriptor] = PartChecksum(packed.bytes.view());
    }
  }
  const std::map<std::string, uint32_t> stored = {
      {"22x24x2x2 panels 4,22,24,12,1,0,2112,96,48,1 4,2,1,4 1,2,2,24 by 4 ", 2747179899},
      {"24x1x3x3 depthwise 0 00000000", 130587860},
      {"30x22 panels 1,22,24,12,1,0,0,1,30,1 0,0,0,22 1,1,1,30 by 4 ", 2181844464},
      {"30x22 panels 1,22,24,12,1,0,0,1,30,1 0,0,0,22 1,1,1,30 by 8 ", 3323220506},
  };
  EXPECT_EQ(checksums, stored);
}

}  // namespace
}  // namespace strop
