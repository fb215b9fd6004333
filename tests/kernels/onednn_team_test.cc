// oneDNN shares OpenMP with the app, which has settings and parallel regions of its own.
#include <list>

#include "kernels/core/binder.h"
#include "kernels/core/float_mode.h"
#include "kernels/core/parallel.h"
#include "kernels/core/thread_team.h"
#include "kernels/core/weight_cache.h"
#include "kernels/registry.h"
#include "tests/support/test_graph.h"

// NOLINTBEGIN(readability-identifier-naming): OpenMP's, and absent without oneDNN.
extern "C" [[gnu::weak]] void omp_set_dynamic(int dynamic);
extern "C" [[gnu::weak]] void omp_set_max_active_levels(int levels);
// NOLINTEND(readability-identifier-naming)

namespace strop {
namespace {

constexpr int kTeamSize = 6;

class OneDnnTeam : public testing::Test, public TestGraph {
 protected:
  void SetUp() override {
    if (!HasBackend(Backend::kOneDnn)) GTEST_SKIP() << "this build has no oneDNN";
    // oneDNN fixes each thread's part of these ahead of time, and gives some fewer threads.
    for (const int64_t rows : {4, 33, 100}) {
      Output(Op("MatMul", {Input({2, rows, 200}), Input({2, 200, 100})}));
    }
    Output(Op("Conv", {Input({1, 6, 14, 14}), Weights({16, 3, 3, 3})}, {{"group", 2}}));
    Output(Op("Conv", {Input({1, 16, 20, 20}), Weights({8, 16, 3, 3})}));
    expected_ = Must(Interpret(graph(), samples()));
  }

  void Prepare() {
    const ThreadScope threads(kTeamSize);
    steps_.clear();
    for (const Node& node : graph().nodes()) {
      auto& [problem, target, compiled, bound] =
          steps_.emplace_back(Step{Problem::Of(node), PresentTarget()});
      const auto best = QuickestKernel(problem, Backend::kOneDnn, target);
      if (!best.ok()) {
        steps_.pop_back();
        GTEST_SKIP() << "oneDNN has only its reference for this CPU";
      }
      compiled = Must(best->def->Compile(problem, target, weights_));
      ASSERT_TRUE(Succeeds(bound.Bind(*best->def, compiled, problem, target)));
    }
  }

  void ExpectRightResults() {
    const ThreadScope threads(kTeamSize);
    const FloatModeScope mode(FlushingFloatMode());
    auto sample = samples().begin();
    auto expected = expected_.begin();
    for (const auto& [problem, target, compiled, bound] : steps_) {
      std::vector<const void*> inputs;
      std::vector<Tensor> held;
      for (const Operand& input : problem.inputs) {
        inputs.push_back(
            held.emplace_back(input.constant ? input.constant.Load() : *sample++).data());
      }
      Tensor output = Tensor::Zeros(DataType::kF32, problem.output().dims);
      const std::shared_ptr<std::byte> scratch = AllocateAligned(bound.scratch_bytes());
      EXPECT_TRUE(Succeeds(bound.Run({problem, inputs, {output.mutable_data()}, scratch.get()})));
      EXPECT_TRUE(Near(output, *expected++, 1e-5)) << compiled.detail;
    }
  }

  static void InParallelRegion(absl::FunctionRef<void()> work) {
    const ThreadScope threads(2);
    RunOnTeam(1, [&](int) { work(); });
  }

 private:
  struct Step {
    Problem problem;
    Target target;
    CompiledKernel compiled;
    BoundKernel bound;
  };

  WeightCache weights_;
  std::list<Step> steps_;
  std::vector<Tensor> expected_;
};

TEST_F(OneDnnTeam, RunsInsideTheAppsParallelRegion) {
  Prepare();
  InParallelRegion([&] { ExpectRightResults(); });
  InParallelRegion([&] { Prepare(); });
  InParallelRegion([&] { ExpectRightResults(); });
  ExpectRightResults();
}

TEST_F(OneDnnTeam, RunsWhereOpenMpMayShrinkTeams) {
  omp_set_dynamic(1);
  Prepare();
  ExpectRightResults();
  omp_set_dynamic(0);
}

TEST_F(OneDnnTeam, RunsWhereTeamsAreForbidden) {
  Prepare();
  omp_set_max_active_levels(0);
  ExpectRightResults();
  Prepare();
  ExpectRightResults();
  omp_set_max_active_levels(1);
}

TEST_F(OneDnnTeam, WorkersAreLeftInTheDefaultFloatMode) {
  Prepare();
  StopTeam();
  ExpectRightResults();
  const ThreadScope threads(kTeamSize);
  RunOnTeam(kTeamSize, [](int member) {
    // A mode that traps would end the process here.
    const volatile float small = 1e-21F;
    EXPECT_GT(small * small, 0) << "on member " << member;
  });
}

}  // namespace
}  // namespace strop
