// Every kernel in the registry against the reference, in every layout that it takes and in fenced
// memory.
#include "kernels/registry.h"

#include <algorithm>
#include <cmath>
#include <cstdlib>
#include <limits>
#include <set>

#include "absl/strings/match.h"
#include "absl/strings/str_replace.h"

#include "kernels/copy/layout_conversion.h"
#include "kernels/core/binder.h"
#include "kernels/core/parallel.h"
#include "kernels/core/weight_cache.h"
#include "kernels/evaluate.h"
#include "schema/graph/op_def.h"
#include "schema/graph/print.h"
#include "schema/ops/activation.h"
#include "schema/ops/control_flow.h"
#include "schema/ops/convolution.h"
#include "schema/ops/math/chain.h"
#include "schema/ops/matrix.h"
#include "schema/ops/movement/resize.h"
#include "schema/ops/quantized/dynamic.h"
#include "schema/ops/registry.h"
#include "tests/api/allocation_watch.h"
#include "tests/kernels/fenced_run.h"
#include "tests/kernels/math/checks.h"
#include "tests/kernels/samples.h"

namespace strop {
namespace {

constexpr int kSamplesPerKernel = 120;
// A kernel for a narrow kind of problem is shown more, until it has taken this many.
constexpr int kWantedAccepted = 30;
constexpr int kMostSamples = 1200;
// A kernel that declines nearly every sample is not being tested.
constexpr int kFewestAccepted = 8;

// Under an emulator, the fewest that count as a test.
bool NeedsMoreSamples(int shown, int accepted) {
  static const bool kIsBrief =
      std::getenv("STROP_TEST_BRIEFLY") != nullptr;  // NOLINT(concurrency-mt-unsafe)
  if (kIsBrief) return shown < kMostSamples && accepted < kFewestAccepted;
  return shown < (accepted < kWantedAccepted ? kMostSamples : kSamplesPerKernel);
}

// The same for a kernel that takes only bf16. Results may differ by one step of its rounding.
Sample InBFloat16(Sample sample) {
  for (std::optional<Tensor>& input : sample.inputs) {
    if (input) input = TensorOf(DataType::kBF16, input->dims(), input->ToDoubles());
  }
  sample.tolerance = 0x1p-7;
  return sample;
}

// For a kernel that takes only f16, which may round after each step of its arithmetic.
Sample InHalves(OpId op, Sample sample) {
  // A Resize's other inputs are coordinates.
  for (size_t i = 0; i < (op == op::kResize ? 1 : sample.inputs.size()); ++i) {
    std::optional<Tensor>& input = sample.inputs[i];
    if (!input || input->type() != DataType::kF32) continue;
    input = TensorOf(DataType::kF16, input->dims(), input->ToDoubles());
  }
  const bool has_many_steps = FindOp(op)->has_epilogue() || op == op::kElementwiseChain;
  sample.tolerance = has_many_steps ? 0x1p-7 : 0x1p-9;
  return sample;
}

// The error of a sum of halves grows with its terms, and would hide a small mistake. With these
// numbers the sums are exact. products_test.cc bounds the error for others.
Sample InCoarseHalves(Sample sample) {
  for (size_t i = 0; i < sample.inputs.size(); ++i) {
    std::optional<Tensor>& input = sample.inputs[i];
    if (!input) continue;
    const double steps = i == 0 ? 4 : 8;
    std::vector<double> numbers = input->ToDoubles();
    for (double& number : numbers) number = std::round(number * steps) / steps;
    input = TensorOf(DataType::kF16, input->dims(), numbers);
  }
  sample.tolerance = 0x1p-9;
  return sample;
}

Sample InTypeOf(const KernelDef& kernel, Sample sample) {
  if (kernel.variant == "direct_f16") return InCoarseHalves(std::move(sample));
  if (kernel.types.Contains(DataType::kF32)) return sample;
  if (kernel.types.Contains(DataType::kBF16)) return InBFloat16(std::move(sample));
  return kernel.types.Contains(DataType::kF16) ? InHalves(kernel.op, std::move(sample)) : sample;
}

std::vector<Problem> InEveryLayout(const KernelDef& kernel, const Problem& plain) {
  std::vector<Problem> problems = {plain};
  const int64_t rank = plain.output().rank();
  if (rank < 3 || rank > 5) return problems;
  for (const Layout& layout :
       {Layout::ChannelsLast(rank), Layout::Blocked(8), Layout::Blocked(16)}) {
    Problem problem = plain;
    for (size_t i = 0; i < problem.inputs.size(); ++i) {
      if (problem.has_input(i) && problem.op->IsDataInput(i)) problem.inputs[i].layout = layout;
    }
    for (Operand& output : problem.outputs) output.layout = layout;
    problems.push_back(problem);
    if (kernel.layouts.reads_plain) problems.emplace_back(problem).inputs[0].layout = Layout();
  }
  return problems;
}

// The reference is compared with itself only where it takes other layouts than the plain one.
std::vector<const KernelDef*> KernelsToCompare() {
  std::vector<const KernelDef*> kernels;
  for (const KernelDef& kernel : AllKernels()) {
    const bool has_layouts = kernel.layouts.channels_last || kernel.layouts.blocked;
    if (kernel.backend != Backend::kReference || has_layouts) kernels.push_back(&kernel);
  }
  return kernels;
}

// A few of each, so that some windows and sums have none. Weights stay finite.
void AddNanAndInfinities(const OpDef& op, Random& random, Sample& sample) {
  for (size_t i = 0; i < sample.inputs.size(); ++i) {
    std::optional<Tensor>& input = sample.inputs[i];
    if (!input || !IsFloat(input->type()) || !(i == 0 || op.IsDataInput(i))) continue;
    for (int64_t left = random.Int(1, 3); left > 0; --left) {
      const int64_t place = random.Int(0, input->count() - 1);
      ElementWriter<double>(input->type(), input->mutable_data())
          .Set(place, random.Pick<double>({kNaN, kInf, -kInf}));
    }
  }
}

void CompareOnRandomProblems(const KernelDef& kernel, bool with_nan = false) {
  ASSERT_TRUE(AllSamplers().contains(std::string(kernel.op.name())))
      << "write a sampler for " << kernel.op.name();

  int accepted = 0;
  for (int seed = 0; NeedsMoreSamples(seed, accepted); ++seed) {
    Random random(seed);
    Sample sample = SampleFor(kernel, random);
    if (with_nan) AddNanAndInfinities(*FindOp(kernel.op), random, sample);
    sample = InTypeOf(kernel, std::move(sample));
    Graph graph;
    const Problem plain = Problem::Of(AddSampleNode(graph, kernel.op.name(), sample));
    std::vector<Tensor> inputs;
    for (size_t i = 0; i < plain.inputs.size(); ++i) {
      inputs.push_back(sample.inputs[i].value_or(Tensor()));
    }
    std::vector<Tensor> expected;
    for (const Problem& problem : InEveryLayout(kernel, plain)) {
      // Three threads split work unevenly, which one and two often do not.
      const ThreadScope threads(seed % 8 == 7 ? 3 : 1 + seed % 2);
      if (!kernel.Estimate(problem, PresentTarget()).ok()) continue;
      if (expected.empty()) {
        expected = Must(Evaluate(*ReferenceKernel(kernel.op), plain, inputs));
        ++accepted;
      }
      const std::vector<Tensor> actual = Must(RunFenced(
          kernel, problem, inputs, {.at_start = seed % 5 == 4, .in_place = seed % 3 == 2}));
      for (size_t i = 0; i < expected.size(); ++i) {
        ASSERT_TRUE(
            Near(actual[i], LaidOut(expected[i], problem.output(i).layout), sample.tolerance))
            << "seed " << seed << ", output " << i << ", layouts "
            << problem.input().layout.Name(problem.input().rank()) << " to "
            << problem.output().layout.Name(problem.output().rank()) << "\n"
            << ToString(graph);
      }
    }
  }
  EXPECT_GE(accepted, kFewestAccepted);
}

class KernelAgainstReference : public testing::TestWithParam<const KernelDef*> {};

TEST_P(KernelAgainstReference, AgreesOnRandomProblems) {
  const KernelDef& kernel = *GetParam();
  if (!HostTarget().Has(kernel.features)) GTEST_SKIP() << "this CPU cannot run it";
  CompareOnRandomProblems(kernel);
}

std::string NameOfTest(const testing::TestParamInfo<const KernelDef*>& test) {
  return absl::StrReplaceAll(test.param->Name(), {{".", "_"}});
}

INSTANTIATE_TEST_SUITE_P(Registry, KernelAgainstReference, testing::ValuesIn(KernelsToCompare()),
                         NameOfTest);

// The samples of the math operators have NaN and infinities anyway.
std::vector<const KernelDef*> ConvGemmAndPoolKernels() {
  std::vector<const KernelDef*> kernels = KernelsToCompare();
  std::erase_if(kernels, [](const KernelDef* kernel) {
    const std::set<absl::string_view> ops = {
        "Conv",    "ConvTranspose",     "Gemm",       "MatMul", "BlockMatMul",
        "MaxPool", "MaxPoolWithPlaces", "AveragePool"};
    return !ops.contains(kernel->op.name()) && !IsDynamicConvOrMatMul(*FindOp(kernel->op));
  });
  return kernels;
}

class ConvGemmOrPool : public KernelAgainstReference {};

TEST_P(ConvGemmOrPool, AgreesOnNanAndInfinities) {
  const KernelDef& kernel = *GetParam();
  if (!HostTarget().Has(kernel.features)) GTEST_SKIP() << "this CPU cannot run it";
  CompareOnRandomProblems(kernel, true);
}

INSTANTIATE_TEST_SUITE_P(Registry, ConvGemmOrPool, testing::ValuesIn(ConvGemmAndPoolKernels()),
                         NameOfTest);

// A random problem that a kernel takes, in one layout.
struct AcceptedProblem {
  const Problem& plain;
  const Problem& problem;
  const std::vector<Tensor>& inputs;
  double tolerance;
};

class KernelBinding : public testing::TestWithParam<const KernelDef*> {
 protected:
  void SetUp() override {
    if (!HostTarget().Has(kernel().features)) GTEST_SKIP() << "this CPU cannot run it";
  }

  static const KernelDef& kernel() { return *GetParam(); }

  static void ForEachAccepted(absl::FunctionRef<void(const AcceptedProblem&)> check) {
    const ThreadScope threads(3);
    int accepted = 0;
    for (int seed = 0; seed < kMostSamples && accepted < kFewestAccepted && !HasFailure(); ++seed) {
      Random random(seed);
      Sample sample = SampleFor(kernel(), random);
      sample = InTypeOf(kernel(), std::move(sample));
      Graph graph;
      const Problem plain = Problem::Of(AddSampleNode(graph, kernel().op.name(), sample));
      std::vector<Tensor> inputs;
      for (size_t i = 0; i < plain.inputs.size(); ++i) {
        inputs.push_back(sample.inputs[i].value_or(Tensor()));
      }
      bool is_accepted = false;
      for (const Problem& problem : InEveryLayout(kernel(), plain)) {
        if (!kernel().Estimate(problem, PresentTarget()).ok()) continue;
        SCOPED_TRACE(absl::StrCat("seed ", seed, ", layout ",
                                  problem.output().layout.Name(problem.output().rank()), "\n",
                                  ToString(graph)));
        check({plain, problem, inputs, sample.tolerance});
        is_accepted = true;
      }
      accepted += is_accepted ? 1 : 0;
    }
  }
};

TEST_P(KernelBinding, RegionsDoNotChangeTheResult) {
  ForEachAccepted([](const AcceptedProblem& given) {
    const auto cut = Must(RunFenced(kernel(), given.problem, given.inputs, {.regions = 5}));
    const auto whole = Must(RunFenced(kernel(), given.problem, given.inputs, {.regions = 1}));
    // Not byte for byte: the sign of a NaN follows the order in which the compiler put operands.
    for (size_t i = 0; i < whole.size(); ++i) EXPECT_TRUE(Near(cut[i], whole[i], 0));
  });
}

// Every axis of the data but the one that meets the weights: channels, or the depth of a product.
Problem WithDynamicAxes(Problem problem) {
  const absl::string_view name = problem.op->name();
  const bool has_window = absl::StrContains(name, "Conv") || absl::StrContains(name, "Pool");
  const auto mark = [&](Operand& operand) {
    if (!operand.present || operand.constant || operand.rank() < 2) return;
    const int64_t fixed = has_window ? 1 : operand.rank() - 1;
    operand.dynamic_axes = ((1U << operand.rank()) - 1) & ~(1U << fixed);
  };
  for (size_t i = 0; i < problem.inputs.size(); ++i) {
    if (i == 0 || problem.op->IsDataInput(i)) mark(problem.inputs[i]);
  }
  for (Operand& output : problem.outputs) mark(output);
  if (problem.Is(op::kGemm) && problem.params.Get<GemmParams>().trans_a) {
    problem.inputs[0].dynamic_axes <<= 1;
  }
  return problem;
}

TEST_P(KernelBinding, BindingAgainAllocatesNothing) {
  if (kernel().backend == Backend::kOneDnn) GTEST_SKIP() << "oneDNN's objects are on the heap";
  ForEachAccepted([](const AcceptedProblem& given) {
    const Target target = PresentTarget();
    for (const Problem& problem : {given.problem, WithDynamicAxes(given.problem)}) {
      if (!kernel().Estimate(problem, target).ok()) continue;
      WeightCache weights;
      const CompiledKernel compiled = Must(kernel().Compile(problem, target, weights));
      BoundKernel bound;
      ASSERT_TRUE(Succeeds(bound.Bind(kernel(), compiled, problem, target)));
      const AllocationWatch watch;
      const bool is_bound = bound.Bind(kernel(), compiled, problem, target).ok();
      const int allocations = watch.count();
      EXPECT_TRUE(is_bound);
      EXPECT_EQ(allocations, 0) << (problem.is_dynamic() ? "with" : "without") << " dynamic axes";
    }
  });
}

TEST_P(KernelBinding, AgreesWithTheReferenceWhenAxesAreDynamic) {
  ForEachAccepted([](const AcceptedProblem& given) {
    const Problem problem = WithDynamicAxes(given.problem);
    if (!kernel().Estimate(problem, PresentTarget()).ok()) return;
    const std::vector<Tensor> expected =
        Must(Evaluate(*ReferenceKernel(kernel().op), given.plain, given.inputs));
    const std::vector<Tensor> actual = Must(RunFenced(kernel(), problem, given.inputs, {}));
    for (size_t i = 0; i < expected.size(); ++i) {
      EXPECT_TRUE(Near(actual[i], LaidOut(expected[i], problem.output(i).layout), given.tolerance))
          << "output " << i;
    }
  });
}

// An operator that only the reference computes may have no sampler.
std::vector<const KernelDef*> KernelsWithSamplers() {
  std::vector<const KernelDef*> kernels;
  for (const KernelDef& kernel : AllKernels()) {
    if (AllSamplers().contains(std::string(kernel.op.name()))) kernels.push_back(&kernel);
  }
  return kernels;
}

INSTANTIATE_TEST_SUITE_P(Registry, KernelBinding, testing::ValuesIn(KernelsWithSamplers()),
                         NameOfTest);

TEST(OneDnnWithoutAvx, ConvolutionsAgreeOnRandomProblems) {
  if (!HasBackend(Backend::kOneDnn)) GTEST_SKIP() << "this build has no oneDNN";
  const auto compare = [] {
    EXPECT_TRUE(Succeeds(LimitIsa("baseline")));
    const absl::Span<const KernelDef> kernels = KernelsFor(op::kConv);
    CompareOnRandomProblems(*std::ranges::find(kernels, "onednn.Conv", &KernelDef::Name));
    std::_Exit(HasFailure() ? 1 : 0);
  };
  // The limit needs a process of its own.
  GTEST_FLAG_SET(death_test_style, "threadsafe");
  EXPECT_EXIT(compare(), testing::ExitedWithCode(0), "");
}

// On every kernel that takes the sample, in float32 and in bf16.
void ExpectSameAsReference(absl::string_view op, const Sample& in_float32) {
  for (const Sample& sample : {in_float32, InBFloat16(in_float32)}) {
    Graph graph;
    const Problem plain = Problem::Of(AddSampleNode(graph, op, sample));
    std::vector<Tensor> inputs;
    for (const std::optional<Tensor>& input : sample.inputs) inputs.push_back(*input);
    const Tensor expected = Must(Evaluate(*ReferenceKernel(plain.op->id), plain, inputs)).front();
    for (const KernelDef& kernel : KernelsFor(plain.op->id)) {
      for (const Problem& problem : InEveryLayout(kernel, plain)) {
        if (!kernel.Estimate(problem, PresentTarget()).ok()) continue;
        EXPECT_TRUE(Near(Must(RunFenced(kernel, problem, inputs, {})).front(),
                         LaidOut(expected, problem.output().layout), sample.tolerance))
            << kernel.Name() << "\n"
            << ToString(graph);
      }
    }
  }
}

const std::vector<float>& ExtremeNumbers() {
  constexpr float kLargest = std::numeric_limits<float>::max();
  static const std::vector<float> kNumbers = {-kInf, -kLargest, -3e38F, -1e20F,   -1e10F, -200,
                                              -89,   -20,       0,      20,       89,     200,
                                              1e10F, 1e20F,     3e38F,  kLargest, kInf,   kNaN};
  return kNumbers;
}

TEST(SimdAndOthers, FusedActivationsTakeExtremeNumbers) {
  const int64_t count = std::ssize(ExtremeNumbers());
  for (int kind = 1; kind <= static_cast<int>(Activation::Kind::kGeluTanh); ++kind) {
    const auto expect = [&](absl::string_view op, const Dims& input, const Dims& weights) {
      Sample sample{.inputs = {Floats(input, ExtremeNumbers()),
                               Floats(weights, std::vector(ElementCount(weights), 1.0F))},
                    .constants = {kWeightsInput}};
      sample.attrs =
          AttributesOf(Activation{static_cast<Activation::Kind>(kind), 0.25F, 0.5F}, sample.attrs);
      ExpectSameAsReference(op, sample);
    };
    // The second leaves spare channels in a block.
    for (const int64_t channels : {16, 19}) {
      expect("Conv", {1, 1, 1, count}, {channels, 1, 1, 1});
      expect("ConvTranspose", {1, 1, 1, count}, {1, channels, 1, 1});
      expect("Gemm", {count, 1}, {1, channels});
      expect("MatMul", {count, 1}, {1, channels});
    }
  }
}

TEST(SimdAndOthers, MaxPoolTakesEveryPairOfExtremeNumbers) {
  // One pair at a time, since a kernel may choose its way by all that the input holds.
  for (const float first : ExtremeNumbers()) {
    for (const float second : {-kInf, -1.0F, kInf, kNaN, first}) {
      const Tensor pixels = Floats({1, 1, 1, 3}, {first, second, first});
      ExpectSameAsReference(
          "MaxPool", {.inputs = {Must(RunOp("Expand", {pixels, Tensor::OfInts({1, 19, 2, 1})}))},
                      .attrs = {{"kernel_shape", Dims{2, 2}}},
                      .tolerance = 0});
    }
  }
}

TEST(Registry, EveryOperatorHasAReferenceKernel) {
  for (const OpDef& op : AllOps()) {
    if (op.reads_only_shapes || op.id == op::kIf || op.id == op::kLoop) continue;
    EXPECT_NE(ReferenceKernel(op.id), nullptr) << op.name();
  }
}

TEST(Registry, EveryKernelHasAnOperatorAndOneWayToRun) {
  for (const KernelDef& kernel : AllKernels()) {
    EXPECT_NE(FindOp(kernel.op), nullptr) << kernel.Name();
    EXPECT_NE(kernel.run == nullptr, kernel.bind == nullptr) << kernel.Name();
  }
}

}  // namespace
}  // namespace strop
