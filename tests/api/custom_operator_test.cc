#include <numeric>

#include "flatbuffers/flexbuffers.h"
#include "gmock/gmock.h"

#include "schema/formats/common/flex_map.h"
#include "schema/ops/custom.h"
#include "schema/ops/registry.h"
#include "tests/api/allocation_watch.h"
#include "tests/api/models.h"
#include "tests/support/scratch_folder.h"
#include "tests/support/testing.h"

namespace strop {
namespace {

using testing::ElementsAre;

// Lets a graph be built and written. Files hold no code, so the tests' own operators run.
class ShapelessOperator final : public CustomOperator {
  absl::StatusOr<std::vector<TensorType>> Infer(absl::Span<const TensorType* const>, int count,
                                                absl::string_view) const override {
    return std::vector<TensorType>(count);
  }
  absl::Status Compute(const Problem&, absl::Span<const void* const>,
                       absl::Span<void* const>) const override {
    return Invalid("this operator only stands in");
  }
};

std::string OptionsOfEveryKind() {
  flexbuffers::Builder out;
  out.Map([&] {
    out.Int("times", 2);
    out.Int("negative", -70000);
    out.IndirectInt("far", int64_t{1} << 40);
    out.UInt("huge", ~uint64_t{0});
    out.Float("half", 0.5F);
    out.Double("whole", 3);
    out.Bool("flag", true);
    out.String("mode", "edge");
    out.TypedVector("sizes", [&] {
      std::ranges::for_each(Dims{-1, 300}, [&](int64_t x) { out.Int(x); });
    });
    out.Vector("mixed", [&] {
      out.String("a");
      out.Double(0.1);
    });
    const std::array<float, 3> triple = {1, 2, 4.5};
    out.FixedTypedVector("triple", triple.data(), triple.size());
    out.Key("blob");
    out.Blob(std::vector<uint8_t>{7, 200});
  });
  out.Finish();
  return {out.GetBuffer().begin(), out.GetBuffer().end()};
}

// A node 'mine' of the operator Repeat. Its outputs and the first one's shape are the model's.
std::string RepeatFile(std::optional<Shape> shape) {
  ModelDefinition model;
  Graph& graph = model.signatures.emplace_back().graph;
  Value* x = Must(graph.AddInput("x", {DataType::kF32, std::move(shape)}));
  const Node* node = Must(AddNamedNode(
      graph, {.op = "Custom",
              .inputs = {x, nullptr, x},
              .attrs = AttributesOf(CustomParams::Of(
                  "Repeat", std::make_shared<ShapelessOperator>(), OptionsOfEveryKind(), 2)),
              .output_count = 2,
              .name = "mine"}));
  graph.AddOutput("repeated", node->outputs[0]);
  graph.AddOutput("sum", node->outputs[1]);
  graph.AddOutput(
      "shape", Must(AddNamedNode(graph, {.op = "Shape", .inputs = {node->outputs[0]}}))->output());
  return Serialized(model);
}

// A matrix, flattened and repeated, and its sum.
void RepeatShape(CustomNode& node) {
  const auto shape = node.input_shape(0);
  if (shape.size() != 2) throw std::runtime_error("it takes a matrix");
  node.SetOutput(0, STROP_TYPE_FLOAT32, {shape[0] * shape[1] * node.option_int("times")});
  node.SetOutput(1, STROP_TYPE_FLOAT32, {});
}

void RepeatCompute(CustomNode& node) {
  const auto x = node.input<float>(0);
  const auto y = node.OutputBuffer<float>(0);
  for (size_t i = 0; i < y.size(); ++i) y[i] = x[i % x.size()];
  node.OutputBuffer<float>(1)[0] = std::accumulate(x.begin(), x.end(), 0.0F);
}

Model LoadRepeat(const OperatorFunction& shape, const OperatorFunction& compute,
                 const std::string& file = RepeatFile(Shape{1, 2})) {
  return {file.data(), file.size(), STROP_MEMORY_COPY,
          Options().AddOperator("Repeat", shape, compute)};
}

Session RunRepeat(const Model& model) {
  Session session(model);
  session.SetInputShape(0, {1, 2});
  const auto x = session.InputBuffer<float>(0);
  std::iota(x.begin(), x.end(), 3.0F);
  session.Run();
  return session;
}

auto Refusal(const std::string& text) {
  return testing::ThrowsMessage<Error>(testing::HasSubstr(text));
}

TEST(ApiOperator, RunsWhateverIsKnownOfTheInputWhileLoading) {
  // With two dynamic dimensions, the shape function multiplies -1 by -1.
  for (const auto& shape : std::vector<std::optional<Shape>>{
           Shape{1, 2}, Shape{Dim::Symbol("rows"), Dim::Unknown()}, std::nullopt}) {
    const Session session = RunRepeat(LoadRepeat(RepeatShape, RepeatCompute, RepeatFile(shape)));
    EXPECT_THAT(Copied(session.output<float>(0)), ElementsAre(3, 4, 3, 4));
    EXPECT_THAT(Copied(session.output<float>(1)), ElementsAre(7));
    EXPECT_THAT(Copied(session.output<int64_t>(2)), ElementsAre(4));
  }
}

TEST(ApiOperator, ASavedModelNeedsItAgain) {
  const ScratchFolder folder;
  const std::string path = folder / "saved.strop";
  LoadRepeat(RepeatShape, RepeatCompute).Save(path);
  EXPECT_THAT([&] { Model{path}; }, Refusal("1 unsupported operator:\n  Repeat (node 'mine')"));
  const Model again(path, Options().AddOperator("Repeat", RepeatShape, RepeatCompute));
  EXPECT_THAT(Copied(RunRepeat(again).output<float>(0)), ElementsAre(3, 4, 3, 4));
}

TEST(ApiOperator, AWarmedUpRunAllocatesNothing) {
  Session session = RunRepeat(LoadRepeat(RepeatShape, [](CustomNode& node) {
    if (!node.has_input(1) && node.option_float("half") > 0) RepeatCompute(node);
  }));
  const AllocationWatch watch;
  session.Run();
  EXPECT_EQ(watch.count(), 0);
}

void ExpectOptionsOfEveryKind(const CustomNode& node) {
  EXPECT_EQ(node.options().size(), OptionsOfEveryKind().size());
  EXPECT_EQ(node.option_int("negative"), -70000);
  EXPECT_EQ(node.option_int("far"), int64_t{1} << 40);
  EXPECT_EQ(node.option_int("whole"), 3);
  EXPECT_EQ(node.option_int("flag"), 1);
  EXPECT_EQ(node.option_float("half"), 0.5);
  EXPECT_EQ(node.option_float("times"), 2);
  EXPECT_STREQ(node.option_text("mode"), "edge");
  EXPECT_EQ(node.option_count("mode"), 1);
  EXPECT_EQ(node.option_count("sizes"), 2);
  EXPECT_EQ(node.option_int("sizes", 0), -1);
  EXPECT_EQ(node.option_int("sizes", 1), 300);
  EXPECT_STREQ(node.option_text("mixed", 0), "a");
  EXPECT_EQ(node.option_float("mixed", 1), 0.1);
  EXPECT_EQ(node.option_float("triple", 2), 4.5);
  EXPECT_EQ(node.option_int("blob", 1), 200);
  EXPECT_EQ(node.option_count("time"), 0);
  int64_t untouched = 9;
  for (const char* key : {"absent", "half", "huge", "mode"}) {
    EXPECT_FALSE(strop_node_option_int(node.get(), key, 0, &untouched)) << key;
  }
  EXPECT_FALSE(strop_node_option_int(node.get(), "sizes", 2, &untouched));
  EXPECT_EQ(untouched, 9);
}

TEST(ApiOperator, SeesItsInputsAndOptions) {
  bool computed = false;
  RunRepeat(LoadRepeat(RepeatShape, [&](CustomNode& node) {
    ExpectOptionsOfEveryKind(node);
    EXPECT_EQ(node.input_count(), 3);
    EXPECT_EQ(node.output_count(), 2);
    EXPECT_FALSE(node.has_input(1));
    EXPECT_FALSE(node.has_input(3));
    EXPECT_EQ(node.input<std::byte>(2).size(), 2 * sizeof(float));
    EXPECT_THAT(Copied(node.output_shape(0)), ElementsAre(4));
    computed = true;
  }));
  EXPECT_TRUE(computed);
}

TEST(ApiOperator, DamagedOptionsAreReadWithinTheirBounds) {
  const std::string whole = OptionsOfEveryKind();
  for (size_t at = 0; at < whole.size(); ++at) {
    for (const char byte : {'\0', '\3', '\x25', '\x7f', '\xff'}) {
      std::vector<char> damaged(whole.begin(), whole.end());
      damaged[at] = byte;
      const absl::string_view map(damaged.data(), damaged.size());
      for (const char* key : {"blob", "far", "mixed", "mode", "sizes", "triple"}) {
        ASSERT_LE(FlexCount(map, key), map.size());
        const FlexValue value = FlexElement(map, key, 0);
        if (const auto* text = std::get_if<const char*>(&value)) {
          ASSERT_NE(map.find('\0', *text - map.data()), absl::string_view::npos);
        }
      }
    }
  }
}

TEST(ApiOperator, MistakesOfAShapeFunctionStopTheLoad) {
  const auto load = [](const OperatorFunction& shape) {
    return [shape] { LoadRepeat(shape, RepeatCompute); };
  };
  EXPECT_THAT([] { LoadRepeat(RepeatShape, RepeatCompute, RepeatFile(Shape{2})); },
              Refusal("Repeat: it takes a matrix"));
  EXPECT_THAT(load([](CustomNode&) {}), Refusal("did not set output 0"));
  EXPECT_THAT(load([](CustomNode& node) { node.SetOutput(0, 99, {}); }), Refusal("99 is not a"));
  EXPECT_THAT(load([](CustomNode& node) { node.SetOutput(2, STROP_TYPE_BOOL, {}); }),
              Refusal("no output 2"));
  EXPECT_THAT(load([](CustomNode& node) { node.SetOutput(0, STROP_TYPE_BOOL, {-1}); }),
              Refusal("negative"));
  EXPECT_THAT(load([](CustomNode& node) { node.OutputBuffer<float>(0); }), Refusal("no output 0"));
  EXPECT_THAT(load([](CustomNode& node) { node.option_int("mode"); }), Refusal("option 'mode'"));
}

TEST(ApiOperator, AFailedRunNamesTheNodeAndTheSessionGoesOn) {
  bool fails = false;
  Session session = RunRepeat(LoadRepeat(RepeatShape, [&](CustomNode& node) {
    if (fails) node.input<int8_t>(0);
    RepeatCompute(node);
  }));
  fails = true;
  EXPECT_THAT([&] { session.Run(); },
              testing::AllOf(Refusal("'mine'"), Refusal("Repeat: the tensor holds float32")));
  fails = false;
  session.Run();
  EXPECT_EQ(session.output<float>(1)[0], 7);
}

TEST(ApiOperator, ItsContextLivesAsLongAsTheLastSession) {
  auto context = std::make_shared<int>();
  const std::weak_ptr<int> watcher = context;
  std::optional<Session> session =
      RunRepeat(LoadRepeat(RepeatShape, [context = std::move(context)](CustomNode&) {}));
  EXPECT_FALSE(watcher.expired());
  session.reset();
  EXPECT_TRUE(watcher.expired());
}

TEST(ApiOperator, ARefusedOneIsReleasedAtOnce) {
  int releases = 0;
  const auto release = [](void* count) { ++*static_cast<int*>(count); };
  Options options;
  EXPECT_EQ(strop_options_add_operator(options.get(), "A", nullptr, nullptr, &releases, release),
            STROP_ERROR_INVALID);
  EXPECT_EQ(strop_options_add_operator(nullptr, "A", nullptr, nullptr, &releases, release),
            STROP_ERROR_INVALID);
  EXPECT_EQ(releases, 2);
}

}  // namespace
}  // namespace strop
