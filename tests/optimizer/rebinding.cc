#include "tests/optimizer/rebinding.h"

#include <algorithm>
#include <cstring>
#include <map>

#include "kernels/registry.h"
#include "optimizer/lowering/folding.h"
#include "optimizer/passes/optimizer.h"
#include "schema/graph/print.h"
#include "tests/support/execute.h"
#include "tests/support/test_graph.h"

namespace strop {
namespace {

using Tensors = std::vector<Tensor>;

// Derives other inputs from the samples. Axes of equal size usually have to stay equal, so they
// form a group that mostly changes as one.
class InputMutator {
 public:
  InputMutator(const RebindingCase& given, Random& random)
      : given_(given), random_(random), names_groups_(random.Chance(0.3)) {
    const auto share = random.Pick<double>({0.4, 0.7, 1});
    std::map<int64_t, std::vector<Axis>> by_size;
    for (int i = 0; i < std::ssize(given.samples); ++i) {
      if (Drifts(i)) continue;
      const Dims& dims = given.samples[i].dims();
      for (int axis = 0; axis < std::ssize(dims); ++axis) by_size[dims[axis]].push_back({i, axis});
    }
    for (auto& [size, axes] : by_size) {
      if (!random.Chance(share)) continue;
      // Sizes may be equal by chance, as a batch and a channel count of 1 are.
      std::map<int, std::vector<Axis>> parts;
      const bool splits = random.Chance(size == 1 ? 0.8 : 0.3);
      for (const Axis& axis : axes) parts[splits ? axis.index : 0].push_back(axis);
      for (auto& [index, part] : parts) groups_.push_back({size, std::move(part)});
    }
  }

  std::vector<TensorType> DynamicTypes() const {
    std::vector<TensorType> types;
    for (const Port& port : given_.graph.inputs()) types.push_back(port.type);
    for (size_t i = 0; i < groups_.size(); ++i) {
      for (const auto& [input, index] : groups_[i].axes) {
        (*types[input].shape)[index] =
            names_groups_ ? Dim::Symbol(absl::StrCat("n", i)) : Dim::Unknown();
      }
    }
    return types;
  }

  // New numbers, with a size or two changed. `degenerate` makes those 0 or 1.
  Tensors Mutate(const Tensors& base, bool degenerate) {
    std::vector<Dims> dims;
    for (const Tensor& input : base) dims.push_back(input.dims());
    const bool keeps_sizes =
        groups_.empty() || (!given_.drifting_inputs.empty() && random_.Chance());
    for (int64_t left = keeps_sizes ? 0 : random_.Pick<int64_t>({1, 1, 2, 3}); left > 0; --left) {
      const Group group = random_.Pick(groups_);
      const int64_t size = degenerate ? random_.Int(0, 1) : AnySize(group.sample_size);
      // One axis alone makes a broadcast, or a mismatch.
      const bool is_alone = !names_groups_ && random_.Chance(0.2);
      for (const Axis& axis : is_alone ? std::vector{random_.Pick(group.axes)} : group.axes) {
        dims[axis.input][axis.index] = size;
      }
    }
    Tensors inputs;
    for (int i = 0; i < std::ssize(base); ++i) {
      const Tensor& sample = given_.samples[i];
      const int64_t growth = given_.grows_large ? kMostLargeGrowth : kMostGrowth;
      if (ElementCount(dims[i]) > growth * sample.count()) return base;
      inputs.push_back(Drifts(i) ? Drifted(base[i]) : Resampled(sample, dims[i]));
    }
    return inputs;
  }

 private:
  // These keep the reference quick. The second is for a whole input, if the case `grows_large`.
  static constexpr int64_t kMostGrowth = 12;
  static constexpr int64_t kMostLargeGrowth = 100;

  struct Axis {
    int input;
    int index;
  };
  struct Group {
    int64_t sample_size;
    std::vector<Axis> axes;
  };

  bool Drifts(int input) const { return std::ranges::count(given_.drifting_inputs, input) > 0; }

  int64_t AnySize(int64_t usual) {
    if (random_.Chance(0.1)) return random_.Int(0, 1);
    if (random_.Chance(0.15)) return usual;
    // Across the widths of tiles and vectors, and the amount of work that is worth more threads.
    if (usual < 32 && random_.Chance(given_.grows_large ? 0.7 : 0.1))
      return usual * random_.Int(2, kMostGrowth);
    return random_.Int(1, usual + 4);
  }

  // Drawing from the sample's own elements keeps them in the operator's domain.
  Tensor Resampled(const Tensor& sample, const Dims& dims) {
    const size_t width = SizeOf(sample.type());
    const int64_t last = sample.count() - 1;
    const auto* source = static_cast<const char*>(sample.data());
    std::string bytes(ElementCount(dims) * width, 0);
    for (char *to = bytes.data(), *end = to + bytes.size(); to != end; to += width) {
      std::memcpy(to, source + random_.Int(0, last) * width, width);
    }
    return {sample.type(), dims, Bytes::CopyOf(bytes.data(), bytes.size())};
  }

  Tensor Drifted(const Tensor& base) {
    if (base.count() == 0 || random_.Chance(0.4)) return base;
    std::vector<double> numbers = base.ToDoubles();
    if (random_.Chance(0.2)) {
      std::swap(numbers.front(), numbers.back());
    } else {
      const double unit = IsInteger(base.type()) ? 1 : 0.25;
      numbers[random_.Int(0, base.count() - 1)] += unit * random_.Pick<double>({-2, -1, 1, 2});
    }
    return TensorOf(base.type(), base.dims(), numbers);
  }

  const RebindingCase& given_;
  Random& random_;
  // Each group is one symbol, which the optimizer may rely on.
  bool names_groups_;
  std::vector<Group> groups_;
};

struct ExpectedRun {
  Tensors inputs;
  absl::StatusOr<Tensors> outputs;
  // The source graph refuses the inputs, but the node that does so may have been folded or
  // optimized away.
  bool may_fail = false;
};

std::vector<ExpectedRun> DrawRuns(const Graph& source, const Graph& compiled,
                                  const Tensors& samples, InputMutator& mutator, Random& random) {
  constexpr int kDraws = 12;
  constexpr int kMostInvalid = 3;
  std::vector<ExpectedRun> valid = {{samples, Must(Interpret(source, samples))}};
  std::vector<ExpectedRun> runs;
  if (random.Chance(0.4)) runs.push_back(valid.front());
  int invalid = 0;
  for (int draw = 0; draw < kDraws; ++draw) {
    const Tensors base = random.Chance(0.4) ? samples : random.Pick(valid).inputs;
    const Tensors inputs = mutator.Mutate(base, random.Chance(runs.empty() ? 0.6 : 0.1));
    ExpectedRun run{inputs, Interpret(source, inputs)};
    if (run.outputs.ok()) {
      valid.push_back(run);
    } else if (++invalid > kMostInvalid) {
      continue;
    } else {
      run.outputs = Interpret(compiled, run.inputs);
      run.may_fail = true;
    }
    runs.push_back(std::move(run));
    if (random.Chance(0.25)) runs.push_back(random.Pick(runs));
  }
  runs.push_back(valid.front());
  return runs;
}

std::string DescribeInputs(const RebindingCase& given, const Tensors& inputs) {
  std::string text;
  for (const Tensor& input : inputs) absl::StrAppend(&text, " ", ToString(input.dims()));
  for (const int i : given.drifting_inputs) {
    absl::StrAppend(&text, " ", testing::PrintToString(inputs[i].ToDoubles()));
  }
  return text;
}

testing::AssertionResult Matches(const absl::StatusOr<Tensors>& actual, const ExpectedRun& run,
                                 double tolerance) {
  if (absl::IsInternal(actual.status())) return Succeeds(actual.status());
  if (!actual.ok()) {
    return run.may_fail || !run.outputs.ok() ? testing::AssertionSuccess()
                                             : Succeeds(actual.status());
  }
  if (run.outputs.ok()) return AllNear(*actual, *run.outputs, tolerance);
  return testing::AssertionFailure() << "it ran, but should fail with " << run.outputs.status();
}

testing::AssertionResult MatchesEveryRun(Executor& executor, const RebindingCase& given,
                                         const std::vector<ExpectedRun>& runs,
                                         RebindingCounts& counts) {
  std::string history;
  std::string previous;
  bool has_run = false;
  // On some CPUs oneDNN wants its weights in another form at other sizes, which takes compiling.
  bool used_onednn = false;
  for (const ExpectedRun& run : runs) {
    const std::string sizes = DescribeInputs(given, run.inputs);
    const int plans = executor.model().plan_count();
    const absl::StatusOr<Tensors> actual = Execute(executor, run.inputs);
    const bool has_compiled = executor.model().plan_count() > plans;
    absl::StrAppend(&history, "\n ", sizes, actual.ok() ? "" : " failed",
                    has_compiled ? " compiled" : "");
    if (auto result = Matches(actual, run, given.tolerance); !result) {
      return result << "\nin the last of these runs:" << history;
    }
    const bool is_first = !has_run;
    if (actual.ok()) {
      const PlanInfo plan = Must(executor.DescribePlan());
      has_run = true;
      for (const StepInfo& step : plan.steps) used_onednn |= step.kernel.starts_with("onednn");
    }
    if (std::exchange(previous, sizes) == sizes || is_first) continue;
    ++(actual.ok() ? counts.valid : counts.refused);
    if (actual.ok() && has_compiled && !used_onednn) ++counts.compiled;
  }
  return testing::AssertionSuccess();
}

}  // namespace

testing::AssertionResult SurvivesRebinding(const RebindingCase& given, Random& random,
                                           RebindingCounts& counts) {
  InputMutator mutator(given, random);
  Graph graph = Must(CopyGraph(given.graph, mutator.DynamicTypes()));
  // A node that nothing reads is not run, and so refuses no size.
  graph.RemoveDeadNodes();
  if (given.optimizes) Must(Optimize(graph));
  const Graph& source = given.optimizes && given.matches_source ? given.graph : graph;
  const std::shared_ptr<const Graph> folded =
      Must(WithConstantsFolded(std::make_shared<Graph>(Must(CopyGraph(graph)))));
  const std::vector<ExpectedRun> runs = DrawRuns(source, *folded, given.samples, mutator, random);
  for (const std::optional<Backend> backend : std::vector<std::optional<Backend>>{
           std::nullopt, Backend::kReference, Backend::kEigen, Backend::kOneDnn, Backend::kSimd}) {
    const auto layout = static_cast<LayoutPreference>(random.Int(0, 3));
    const auto threads = random.Pick<int>({1, 1, 2, 3});
    if (backend && !HasBackend(*backend)) continue;
    Executor executor(Compile(graph, {backend, layout}), threads);
    if (auto result = MatchesEveryRun(executor, given, runs, counts); !result) {
      return result << "\non " << (backend ? NameOf(*backend) : "auto") << " with layout "
                    << static_cast<int>(layout) << " and " << threads << " threads\n"
                    << ToString(graph) << "which was\n"
                    << ToString(given.graph);
    }
  }
  return testing::AssertionSuccess();
}

}  // namespace strop
