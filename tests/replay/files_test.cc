// Files that cannot be replayed, and those that are damaged.
#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"

#include "runtime/recording/recorder.h"
#include "schema/formats/strop/container.h"
#include "tests/fuzz/targets.h"
#include "tests/replay/replayed.h"
#include "tests/support/test_graph.h"

namespace strop::replay {
namespace {

PlannedModel OfOneOperator(absl::string_view op, const Dims& dims = {2, 8}) {
  TestGraph test;
  test.Output(test.Op(op, {test.DynamicInput(dims)}));
  return {std::move(test.graph()), test.samples()};
}

TEST(ReplayFiles, OtherFilesAreRefusedWithTheCause) {
  EXPECT_TRUE(FailsWith(LoadFrom("\x08\x07 an ONNX model"), "not a .strop file"));
  PlannedModel planned = OfOneOperator("Relu");
  EXPECT_TRUE(FailsWith(LoadFrom(planned.File()), "no stored plan, and"));
  planned.Plan("armhf");
  EXPECT_TRUE(FailsWith(LoadFrom(planned.File()),
                        absl::StrCat("`--target ", CpuClassOf(HostTarget().features).cpu_class)));
  planned.Plan();
  ++planned.plans[0].replay.words[0];
  EXPECT_TRUE(FailsWith(LoadFrom(planned.File()), "no stored plan of this release"));

  planned = OfOneOperator("Relu", {2, -8});
  planned.Plan();
  EXPECT_TRUE(FailsWith(LoadFrom(planned.File()), "convert with --shape"));
  TestGraph test;
  Value* shape = test.Op("Abs", {test.InputWith(Int64s({2}, {4, -4}))});
  test.Output(test.Op("Reshape", {test.Input({2, 8}), shape}));
  planned = {std::move(test.graph()), test.samples()};
  planned.Plan();
  EXPECT_TRUE(FailsWith(LoadFrom(planned.File()), "depends on data"));
  planned = OfOneOperator("Atan");
  planned.Plan();
  EXPECT_TRUE(FailsWith(LoadFrom(planned.File()), "'Atan0'"));
}

TEST(ReplayFiles, EveryChannelKeepsItsMeanAndDeviation) {
  const std::vector<float> five = {1, 2, 3, 4, 5};
  const Tensor sample = Tensor::Zeros(DataType::kF32, {1, 2, 2, 5});
  const TensorType type{sample.type(), ToShape(sample.dims())};
  TestGraph test;
  Value* x = Must(test.graph().AddInput("x", type, {.mean = five, .deviation = {7}}));
  Value* y = Must(test.graph().AddInput("y", type, {.deviation = five}));
  test.Output(test.Op("Add", {x, y}));
  PlannedModel planned(std::move(test.graph()), {sample, sample});
  planned.Plan();
  const Model::Pointer model = Must(LoadFrom(planned.File()));
  EXPECT_EQ(model->inputs[0].mean, five);
  EXPECT_EQ(model->inputs[0].deviation, std::vector<float>(5, 7));
  EXPECT_EQ(model->inputs[1].mean, std::vector<float>(5, 0));
  EXPECT_EQ(model->inputs[1].deviation, five);
  EXPECT_TRUE(model->outputs[0].mean.empty());
}

TEST(ReplayFiles, TheChecksumsCoverAllThatIsRead) {
  TestGraph test;
  test.Output(test.Conv(test.Input({1, 8, 4, 4}), 8));
  PlannedModel planned(std::move(test.graph()), test.samples());
  planned.Plan();
  const std::string file = planned.File();
  const std::vector<Tensor> expected = Must(RunOn(*SessionOf(planned), planned.inputs));
  for (size_t place = 0; place < file.size(); ++place) {
    std::string damaged = file;
    damaged[place] ^= 0x40;
    const absl::StatusOr<Model::Pointer> model = LoadFrom(damaged);
    if (!model.ok()) continue;
    ASSERT_TRUE(
        AllNear(Must(RunOn(*Must(Session::Create(**model, {})), planned.inputs)), expected, 0))
        << place;
  }
  EXPECT_TRUE(FailsWith(LoadFrom(file.substr(0, file.size() - 1)), "truncated"));
}

TEST(ReplayFiles, AStepStaysWithinItsSpaces) {
  const auto loads = [](const CopyStep& step) {
    Recorder recorder(/*input_count=*/1, /*arena_bytes=*/64);
    recorder.StartNode("node", false);
    recorder.Add(step);
    return std::move(recorder)
        .Finish({.input_count = 1}, {Port{DataType::kF32, {8}}}, HostTarget())
        .ok();
  };
  const Ref input = {1, 0};
  const Ref arena = {Ref::kArena, 0};
  EXPECT_TRUE(loads({input, arena + 32, 4, {8}, {1}, {1}}));
  EXPECT_TRUE(loads({input + 28, arena, 4, {8}, {-1}, {1}}));
  EXPECT_FALSE(loads({input, arena + 36, 4, {8}, {1}, {1}})) << "past the arena";
  EXPECT_FALSE(loads({input + 4, arena, 4, {8}, {1}, {1}})) << "past the input";
  EXPECT_FALSE(loads({input + 24, arena, 4, {8}, {-1}, {1}})) << "before the input";
  EXPECT_FALSE(loads({input, arena + 2, 4, {8}, {1}, {1}})) << "misaligned";
  EXPECT_FALSE(loads({arena, input, 4, {8}, {1}, {1}})) << "into an input";
  EXPECT_FALSE(loads({arena, arena + 28, 4, {8}, {1}, {1}})) << "onto itself";
  EXPECT_FALSE(loads({{7, 0}, arena, 4, {8}, {1}, {1}})) << "no such space";
  EXPECT_FALSE(loads({input, arena, 4, {kLargestWord, kLargestWord}, {0, 0}, {0, 0}})) << "endless";
}

// Behind valid checksums, as in a file made to harm. The sanitizers' builds see the most here.
TEST(ReplayFiles, AnyChangedWordGivesAnErrorOrASoundRun) {
  const fuzz::Target exercise = fuzz::Targets().at("replay");
  int runs = 0;
  int refusals = 0;
  for (const char* op :
       {"Conv", "ConvTranspose", "QuantizedConv", "Gemm", "AveragePool", "LayerNormalization",
        "QuantizedAdd", "Resize", "Gather", "QuantizedSoftmax", "ReduceSum"}) {
    for (int seed = 0; seed < 4; ++seed) {
      Random random(seed);
      PlannedModel planned = PlannedModel::Of(op, AllSamplers().at(op)(random), true);
      planned.Plan();
      if (!planned.has_replay()) continue;
      const std::vector<int32_t>& words = planned.plans[0].replay.words;
      std::string file = planned.File();
      const size_t start =
          file.find(reinterpret_cast<const char*>(words.data()), 0, 4 * words.size());
      ASSERT_NE(start, std::string::npos);
      for (size_t i = 0; i < words.size(); ++i) {
        const auto word = static_cast<uint32_t>(words[i]);
        for (const uint32_t other : {word + 1, word - 1, word + 64, 2 * word, 0x7FFFFFFFU, word}) {
          std::memcpy(&file[start + 4 * i], &other, 4);
          if (other == word) continue;
          const absl::Status status = exercise(file);
          ASSERT_FALSE(absl::IsInternal(status)) << op << " " << seed << " " << i;
          ++(status.ok() ? runs : refusals);
        }
      }
    }
  }
  EXPECT_GT(runs, 1000);
  EXPECT_GT(refusals, 1000);
}

// A library trusts that a replay of its version has weights packed as its microkernels read them.
// If this fails, raise kReplayVersion, unless only the cost model's choices have changed.
TEST(ReplayFiles, TheVersionCoversRecordsAndPacking) {
  std::string recorded;
  for (const std::string& cpu : CpuClassNames()) {
    for (const char* op : {"Conv", "QuantizedConv", "QuantizedMatMul", "QuantizedAveragePool"}) {
      for (int seed = 0; seed < 24; ++seed) {
        Random random(seed);
        PlannedModel planned = PlannedModel::Of(op, AllSamplers().at(op)(random), true);
        planned.Plan(cpu);
        const StoredReplay& replay = planned.plans[0].replay;
        EXPECT_FALSE(absl::StrContains(replay.why_missing, "damaged")) << cpu << " " << op << seed;
        recorded.append(reinterpret_cast<const char*>(replay.words.data()),
                        4 * replay.words.size());
        for (const PackedWeights& data : replay.data) absl::StrAppend(&recorded, data.bytes.view());
      }
    }
  }
  EXPECT_EQ(std::pair(kReplayVersion, PartChecksum(recorded)), std::pair(int64_t{1}, 2882828642U));
}

}  // namespace
}  // namespace strop::replay
