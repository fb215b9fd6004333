// The trials are timed, but only their outputs are checked.
#include "runtime/diagnosis/precision_trial.h"

#include "gmock/gmock.h"

#include "runtime/diagnosis/graph_run.h"
#include "runtime/diagnosis/profiler.h"
#include "tests/diagnosis/profiled_models.h"

namespace strop {
namespace {

TestGraph TwoConvolutions(bool adds_noise) {
  TestGraph g;
  Value* x = g.Conv(g.Op("Relu", {g.Conv(g.Input({1, 8, 12, 12}), 8)}), 8);
  g.Output(adds_noise ? g.Op("Add", {x, g.Op("RandomNormalLike", {x})}) : x);
  return g;
}

TEST(PrecisionTrial, MeasuresRoundingAndNotTheModelsOwnNoise) {
  for (const DataType type : {DataType::kBF16, DataType::kI8}) {
    for (const bool adds_noise : {false, true}) {
      TestGraph g = TwoConvolutions(adds_noise);
      const ProfiledModel profiled = ProfiledModelFor(g);
      const auto current = Must(profiled.Start(profiled.model, 1));
      const PrecisionTrial trial = Must(TryType(profiled, *current, type));
      ASSERT_EQ(trial.outputs.size(), 1);
      EXPECT_GT(trial.outputs[0].relative_error, 1e-4);
      EXPECT_LT(trial.outputs[0].relative_error, 0.05);
    }
  }
}

TEST(PrecisionTrial, FailsIfNothingCanBeQuantized) {
  TestGraph g;
  g.Output(g.Op("MatMul", {g.Input({8, 8}), g.Input({8, 8})}));
  const ProfiledModel profiled = ProfiledModelFor(g);
  const auto current = Must(profiled.Start(profiled.model, 1));
  EXPECT_FALSE(TryType(profiled, *current, DataType::kI8).ok());
}

TEST(PrecisionTrial, TheQuantizerFinishesWhenItsSearchIsOutOfTime) {
  TestGraph g = TwoConvolutions(/*adds_noise=*/false);
  const ProfiledModel profiled = ProfiledModelFor(g);
  std::vector<int> compiled_graphs;
  for (const bool is_late : {false, true}) {
    ModelDefinition model = Must(profiled.Load(profiled.settings)).definition;
    int& compiled = compiled_graphs.emplace_back(0);
    const Calibration calibration{1, [&](size_t /*only*/) { return profiled.BorrowedInputs(); },
                                  [&](Graph graph) {
                                    ++compiled;
                                    return CompileToRun(std::move(graph), LimitsOf(model), 1);
                                  }};
    const QuantizerReport report =
        Must(Quantize(model, calibration, {.is_out_of_time = [=] { return is_late; }}));
    EXPECT_EQ(report.is_partly_checked, is_late);
    EXPECT_EQ(report.quantized_conv_gemm_count, 2);
  }
  EXPECT_LT(compiled_graphs[1], compiled_graphs[0]);
}

TEST(PrecisionTrial, LeavesOutTheTypeInUseAndQuantizingASlowModel) {
  TestGraph g = TwoConvolutions(/*adds_noise=*/false);
  const ProfiledModel profiled = ProfiledModelFor(g);
  Diagnosis diagnosis = Must(Examine(profiled));
  Evidence& evidence = diagnosis.evidence;
  evidence.settings.precision = Precision::kBF16;
  EXPECT_THAT(TypesWorthTrying(evidence), testing::Contains(DataType::kI8));
  evidence.nodes.front().seconds = 60;
  EXPECT_THAT(TypesWorthTrying(evidence),
              testing::Each(testing::Not(testing::AnyOf(DataType::kI8, DataType::kBF16))));
}

}  // namespace
}  // namespace strop
