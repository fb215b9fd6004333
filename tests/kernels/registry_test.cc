// Every kernel in the registry against the reference, in every layout that it takes.
#include "kernels/registry.h"

#include <algorithm>
#include <cstdlib>

#include "absl/strings/str_replace.h"

#include "kernels/core/parallel.h"
#include "kernels/evaluate.h"
#include "schema/graph/print.h"
#include "schema/ops/op_def.h"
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

const Samplers& AllSamplers() {
  static const Samplers kSamplers = [] {
    Samplers samplers;
    AddMathSamplers(samplers);
    AddMovementSamplers(samplers);
    AddWindowSamplers(samplers);
    AddMatrixSamplers(samplers);
    AddSequenceSamplers(samplers);
    AddQuantizedSamplers(samplers);
    AddTypedSamplers(samplers);
    return samplers;
  }();
  return kSamplers;
}

// The same for a kernel that takes only bf16. Results may differ by one step of its rounding.
Sample InBFloat16(Sample sample) {
  for (std::optional<Tensor>& input : sample.inputs) {
    if (input) input = TensorOf(DataType::kBF16, input->dims(), input->ToDoubles());
  }
  sample.tolerance = 0x1p-7;
  return sample;
}

const Node& AddSampleNode(Graph& graph, absl::string_view op, const Sample& sample) {
  NodeSpec spec{.op = op, .attrs = sample.attrs, .output_count = sample.output_count};
  for (int i = 0; i < std::ssize(sample.inputs); ++i) {
    const std::optional<Tensor>& input = sample.inputs[i];
    if (!input) {
      spec.inputs.push_back(nullptr);
    } else if (std::ranges::count(sample.constants, i) > 0) {
      spec.inputs.push_back(graph.AddConstant(*input));
    } else {
      spec.inputs.push_back(Must(graph.AddInput("x", {input->type(), ToShape(input->dims())})));
    }
  }
  return *Must(graph.AddNode(std::move(spec)));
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

class KernelAgainstReference : public testing::TestWithParam<const KernelDef*> {};

TEST_P(KernelAgainstReference, AgreesOnRandomProblems) {
  const KernelDef& kernel = *GetParam();
  if (kernel.isa > ActiveIsa()) GTEST_SKIP() << "needs " << NameOf(kernel.isa);
  const auto sampler = AllSamplers().find(std::string(kernel.op));
  ASSERT_NE(sampler, AllSamplers().end()) << "write a sampler for " << kernel.op;

  int accepted = 0;
  for (int seed = 0; NeedsMoreSamples(seed, accepted); ++seed) {
    Random random(seed);
    Sample sample = sampler->second(random);
    if (kernel.variant == "bf16") sample = InBFloat16(std::move(sample));
    Graph graph;
    const Problem plain = Problem::Of(AddSampleNode(graph, kernel.op, sample));
    std::vector<Tensor> inputs;
    for (size_t i = 0; i < plain.inputs.size(); ++i) {
      inputs.push_back(sample.inputs[i].value_or(Tensor()));
    }
    std::vector<Tensor> expected;
    for (const Problem& problem : InEveryLayout(kernel, plain)) {
      // Three threads split work unevenly, which one and two often do not.
      const ThreadScope threads(seed % 8 == 7 ? 3 : 1 + seed % 2);
      if (!kernel.Estimate(problem).ok()) continue;
      if (expected.empty()) {
        expected = Must(Evaluate(*ReferenceKernel(kernel.op), plain, inputs));
        ++accepted;
      }
      const std::vector<Tensor> actual = Must(Evaluate(kernel, problem, inputs));
      for (size_t i = 0; i < expected.size(); ++i) {
        ASSERT_TRUE(Near(actual[i], expected[i], sample.tolerance))
            << "seed " << seed << ", output " << i << ", layouts "
            << problem.input().layout.Name(problem.input().rank()) << " to "
            << problem.output().layout.Name(problem.output().rank()) << "\n"
            << ToString(graph);
      }
    }
  }
  EXPECT_GE(accepted, kFewestAccepted);
}

INSTANTIATE_TEST_SUITE_P(Registry, KernelAgainstReference, testing::ValuesIn(KernelsToCompare()),
                         [](const auto& test) {
                           return absl::StrReplaceAll(test.param->Name(), {{".", "_"}});
                         });

TEST(Registry, EveryOperatorHasAReferenceKernel) {
  for (const OpDef& op : AllOps()) {
    if (op.reads_only_shapes || op.name == "If" || op.name == "Loop") continue;
    EXPECT_NE(ReferenceKernel(op.name), nullptr) << op.name;
  }
}

TEST(Registry, EveryKernelHasAnOperatorAndOneWayToRun) {
  for (const KernelDef& kernel : AllKernels()) {
    EXPECT_NE(FindOp(kernel.op), nullptr) << kernel.Name();
    EXPECT_NE(kernel.run == nullptr, kernel.prepare == nullptr) << kernel.Name();
  }
}

}  // namespace
}  // namespace strop
