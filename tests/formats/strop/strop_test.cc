#include <cmath>
#include <limits>

#include "schema/formats/strop/container.h"
#include "schema/formats/strop/reader.h"
#include "schema/formats/strop/strop_generated.h"
#include "schema/formats/strop/writer/writer.h"
#include "schema/graph/copier.h"
#include "schema/graph/print.h"
#include "schema/ops/builder.h"
#include "schema/ops/ops.h"
#include "schema/ops/registry.h"
#include "schema/os/file.h"
#include "tests/support/scratch_folder.h"
#include "tests/support/testing.h"

namespace strop {
namespace {

using enum DataType;

// Places in the header, from docs/format.md.
constexpr size_t kVersionAt = 8;
constexpr size_t kGraphSizeAt = 16;

Bytes BytesOfText(const std::string& text) { return Bytes::CopyOf(text.data(), text.size()); }

absl::StatusOr<std::string> Saved(const ModelDefinition& model) {
  const ScratchFolder folder;
  STROP_RETURN_IF_ERROR(WriteStrop(model, folder / "model.strop"));
  return std::string(Must(MapFile(folder / "model.strop")).view());
}

absl::StatusOr<ModelDefinition> Loaded(const std::string& file) {
  return ReadStrop(BytesOfText(file));
}

ModelDefinition ModelOfGraph(Graph graph) {
  ModelDefinition model;
  model.signatures.push_back({"main", std::move(graph)});
  return model;
}

Graph ConvolutionGraph(const Constant& weights) {
  Graph graph;
  Value* image = Must(
      graph.AddInput("image", {kF32, Shape{Dim::Symbol("batch"), 2, Dim::Unknown(), 4}},
                     {.default_dims = Dims{1, 2, 4, 4}, .mean = {127.5}, .deviation = {1, 2}}));
  Builder builder(graph);
  builder.SetOrigin("conv", {"conv1", "norm1"});
  Value* features =
      builder.Add(op::kConv, {image, graph.AddConstant(weights, "weights"), nullptr, image},
                  {.geometry = {.window = {.pads = {1, 0, 1, 0}}}});
  features->name = "features";
  EXPECT_TRUE(Succeeds(builder.status()));
  graph.AddOutput("scores", features, {.labels = {"cat", "", std::string("\0é", 3)}});
  return graph;
}

// The state is multiplied by a second view of the convolution's weights.
Graph StatefulGraph(const Constant& weights) {
  const auto per_tensor = std::make_shared<Quantization>(Quantization{{0.5}, {-3}});
  Graph graph;
  Value* level = Must(graph.AddInput("level", {kI8, Shape{}, per_tensor}));
  Value* anything = Must(graph.AddInput("anything", {kBool}));
  Value* state = Must(graph.AddInput("state", {kF32, Shape{1, 3}}));
  Value* table = graph.AddConstant(TensorOf(kI8, {2, 1}, {5, -5}), "table");
  table->type.quantization = std::make_shared<Quantization>(Quantization{{1, 2}, {0, 1}, 0});
  Builder builder(graph);
  Value* matrix = graph.AddConstant(weights.Reshaped({3, 4}));
  Value* hidden = builder.Add(op::kGemm, {state, matrix}, {.alpha = -0.0F});
  Value* next = builder.Add(op::kGemm, {hidden, matrix}, {.trans_b = true});
  EXPECT_TRUE(Succeeds(builder.status()));
  graph.AddOutput("level", level);
  graph.AddOutput("anything", anything);
  graph.AddOutput("table", table);
  graph.AddOutput("empty", graph.AddConstant(Tensor::Zeros(kI64, {0, 2})));
  graph.AddOutput("state", next);
  return graph;
}

// `depth` Ifs, each in the other's then-branch. The branches return 0 or, innermost, 1.
Graph NestedBranches(int depth, float result = 1) {
  Graph graph;
  Value* condition = Must(graph.AddInput("condition", {kBool, Shape{}}));
  if (depth == 0) {
    graph.AddOutput("y", graph.AddConstant(Floats({}, {result})));
    return graph;
  }
  const Attributes branches = {
      {"then_branch", std::make_shared<const Graph>(NestedBranches(depth - 1))},
      {"else_branch", std::make_shared<const Graph>(NestedBranches(0, 0))}};
  graph.AddOutput("y",
                  Must(AddNamedNode(graph, {"If", {condition, condition}, branches}))->output());
  return graph;
}

ModelDefinition ModelWithEverything() {
  const Constant weights = Random(1).Uniform({2, 2, 3, 1});
  ModelDefinition model = ModelOfGraph(ConvolutionGraph(weights));
  model.signatures.push_back({"step", StatefulGraph(weights), {1}, {1}});
  model.signatures.push_back({"choose", NestedBranches(1)});
  model.variables = {{"flag", TensorOf(kBool, {}, {1})}, {"cell", Floats({1, 3}, {1, 2, 3})}};
  model.metadata = {{"name", "sample"}, {"licence", ""}};
  model.optimized = true;
  return model;
}

const Constant& FirstWeights(const Signature& signature) {
  return signature.graph.nodes().front().input(1)->constant;
}

// A file around any graph part, with the right sizes and checksum.
std::string Reframed(absl::string_view graph, absl::string_view weights = "") {
  return absl::StrCat(FrameGraph(graph, weights.size()), weights);
}

TEST(StropFormat, KeepsPortsNamesAndMetadata) {
  const ModelDefinition original = ModelWithEverything();
  const ModelDefinition model = Must(Loaded(Must(Saved(original))));
  EXPECT_TRUE(model.optimized);
  EXPECT_EQ(model.metadata, original.metadata);
  ASSERT_EQ(model.signatures.size(), 3);
  EXPECT_EQ(model.signatures[0].name, "main");

  const Graph& graph = model.signatures[0].graph;
  const Port& image = graph.inputs().at(0);
  EXPECT_EQ(image.name, "image");
  EXPECT_EQ(ToString(image.type), "float32 batch x 2 x ? x 4");
  EXPECT_EQ(image.metadata.default_dims, (Dims{1, 2, 4, 4}));
  EXPECT_EQ(image.metadata.mean, std::vector<float>{127.5});
  EXPECT_EQ(image.metadata.deviation, (std::vector<float>{1, 2}));
  const Port& scores = graph.outputs().at(0);
  EXPECT_EQ(scores.name, "scores");
  EXPECT_EQ(scores.metadata.labels, original.signatures[0].outputs()[0].metadata.labels);
  EXPECT_FALSE(scores.metadata.default_dims);

  const Node& node = graph.nodes().front();
  EXPECT_EQ(node.name, "conv");
  EXPECT_EQ(node.sources, (std::vector<std::string>{"conv1", "norm1"}));
  EXPECT_EQ(node.input(1)->name, "weights");
  EXPECT_EQ(node.input(2), nullptr);
  EXPECT_EQ(node.output()->name, "features");
  EXPECT_EQ(node.params.Key(), original.signatures[0].graph.nodes().front().params.Key());
  const Tensor input = Random(2).Uniform({1, 2, 5, 4});
  EXPECT_EQ(Must(Interpret(graph, {input})),
            Must(Interpret(original.signatures[0].graph, {input})));
}

TEST(StropFormat, KeepsVariablesQuantizationAndUnknownRanks) {
  const ModelDefinition model = Must(Loaded(Must(Saved(ModelWithEverything()))));
  const Signature& step = model.signatures.at(1);
  EXPECT_EQ(step.variables_read, std::vector{1});
  EXPECT_EQ(step.variables_written, std::vector{1});
  EXPECT_EQ(model.variables.at(1).name, "cell");
  EXPECT_EQ(model.variables.at(1).initial.Load(), Floats({1, 3}, {1, 2, 3}));
  EXPECT_EQ(ToString(step.inputs()[0].type), "int8 scalar");
  EXPECT_EQ(ToString(step.inputs()[1].type), "bool of any shape");
  EXPECT_EQ(*step.inputs()[0].type.quantization, (Quantization{{0.5}, {-3}}));
  EXPECT_EQ(*step.outputs()[2].type.quantization, (Quantization{{1, 2}, {0, 1}, 0}));
  EXPECT_EQ(step.outputs()[3].value->dims(), (Dims{0, 2}));
  EXPECT_TRUE(std::signbit(step.graph.nodes().front().As(op::kGemm)->alpha));
}

TEST(StropFormat, SameModelGivesSameBytes) {
  const std::string file = Must(Saved(ModelWithEverything()));
  EXPECT_EQ(Must(Saved(ModelWithEverything())), file);
  EXPECT_EQ(Must(Saved(Must(Loaded(file)))), file);
}

TEST(StropFormat, WeightsAreStoredOnceAndUsedFromTheFile) {
  const Bytes file = BytesOfText(Must(Saved(ModelWithEverything())));
  const ModelDefinition model = Must(ReadStrop(file));
  const Constant& weights = FirstWeights(model.signatures[0]);
  EXPECT_EQ(FirstWeights(model.signatures[1]).identity(), weights.identity());
  const ptrdiff_t offset = weights.Load().bytes().data() - file.data();
  EXPECT_TRUE(file.Contains(offset, weights.Load().bytes().size()));
  EXPECT_EQ(offset % kAlignment, 0);
}

TEST(StropFormat, LoadsFromMemoryAtAnyAddress) {
  const ModelDefinition original = ModelWithEverything();
  const Bytes shifted = BytesOfText("x" + Must(Saved(original)));
  const ModelDefinition model = Must(ReadStrop(shifted.Slice(1, shifted.size() - 1)));
  EXPECT_EQ(FirstWeights(model.signatures[0]).Load(), FirstWeights(original.signatures[0]).Load());
}

TEST(StropFormat, WritesOneDerivedConstantAtATime) {
  constexpr int kConstants = 3;
  std::weak_ptr<const std::byte> previous;
  Graph graph;
  for (int i = 1; i <= kConstants; ++i) {
    const auto recipe = [&previous, i](absl::Span<const Tensor>, Tensor& result) {
      EXPECT_TRUE(previous.expired());
      previous = result.bytes().shared();
      std::fill_n(result.mutable_data<float>(), result.count(), i);
    };
    graph.AddOutput("y", graph.AddConstant(Constant::Derived(kF32, {1000}, {}, recipe)));
  }
  const ModelDefinition model = Must(Loaded(Must(Saved(ModelOfGraph(std::move(graph))))));
  EXPECT_EQ(model.signatures[0].outputs().back().value->constant.Load(),
            Floats({1000}, std::vector<float>(1000, kConstants)));
}

TEST(StropFormat, KeepsTheOldFileWhenAModelCannotBeWritten) {
  const ScratchFolder folder;
  const std::string path = folder.Write("model.strop", "old");
  EXPECT_TRUE(FailsWith(WriteStrop({}, path), "the model has no graph"));
  EXPECT_EQ(Must(MapFile(path)).view(), "old");
}

TEST(StropFormat, RefusesAppCodeOnAnOrdinaryNode) {
  struct WithCode {
    std::shared_ptr<const CustomOperator> code;
    void Describe(Fields& fields) { fields.Require("code", code); }
  };
  ModelDefinition model = ModelWithEverything();
  model.signatures[0].graph.nodes().front().params = Params(WithCode());
  EXPECT_TRUE(FailsWith(Loaded(Must(Saved(model))), "node 'conv' names no custom operator"));
}

TEST(StropFormat, KeepsSubgraphsUpToALimitOfNesting) {
  const ModelDefinition deepest = ModelOfGraph(NestedBranches(kDeepestStoredSubgraph));
  const ModelDefinition model = Must(Loaded(Must(Saved(deepest))));
  EXPECT_EQ(ToString(model.signatures[0].graph), ToString(deepest.signatures[0].graph));
  EXPECT_TRUE(FailsWith(Saved(ModelOfGraph(NestedBranches(kDeepestStoredSubgraph + 1))),
                        "nested more than 32 deep"));
}

TEST(StropFormat, NamesTruncationAtEveryLength) {
  const std::string file = Must(Saved(ModelWithEverything()));
  for (size_t size = kVersionAt; size < file.size(); ++size) {
    ASSERT_TRUE(FailsWith(Loaded(file.substr(0, size)), "truncated")) << size;
  }
  EXPECT_TRUE(FailsWith(Loaded(file + "x"), "but was written with"));
}

TEST(StropFormat, NamesFaultsInTheHeader) {
  const std::string file = Must(Saved(ModelWithEverything()));
  const auto with = [&](size_t place, const std::string& bytes) {
    return Loaded(std::string(file).replace(place, bytes.size(), bytes));
  };
  EXPECT_EQ(file.substr(0, 12), std::string("\x89STROP\r\n\1\0\0\0", 12));
  EXPECT_TRUE(FailsWith(with(0, "?"), "not a .strop file"));
  EXPECT_TRUE(
      FailsWith(with(kVersionAt, "\7"), "version 7, and this release reads up to version 1"));
  EXPECT_TRUE(FailsWith(with(kGraphSizeAt, std::string(8, '\xff')), "reaches past its end"));
  EXPECT_TRUE(FailsWith(with(file.find("norm1"), "N"), "checksum"));
  EXPECT_TRUE(FailsWith(Loaded(std::string(file).erase(file.find('\r'), 1)), "line ends"));
}

TEST(StropFormat, ListsOperatorsThatThisReleaseLacks) {
  const std::string file = Must(Saved(ModelWithEverything()));
  const StropFrame parts = Must(ReadFrame(file));
  std::string graph(parts.graph);
  graph[graph.find("Conv")] = 'X';
  graph[graph.find("Gemm")] = 'Y';
  const absl::Status status = Loaded(Reframed(graph, parts.weights)).status();
  EXPECT_TRUE(FailsWith(status, "Xonv (node 'conv')"));
  EXPECT_TRUE(FailsWith(status, "Yemm"));
}

TEST(StropFormat, RefusesPartsThatDoNotFitTogether) {
  const auto loaded_after = [](const auto& change) {
    ModelDefinition model = ModelWithEverything();
    change(model, model.signatures[1]);
    return Loaded(Must(Saved(model)));
  };
  const auto with_reads = [&](const std::vector<int>& read) {
    return loaded_after([&](ModelDefinition&, Signature& step) { step.variables_read = read; });
  };
  const auto with_table = [&](const Quantization& quantization) {
    return loaded_after([&](ModelDefinition&, Signature& step) {
      step.outputs()[2].value->type.quantization = std::make_shared<Quantization>(quantization);
    });
  };
  EXPECT_TRUE(FailsWith(with_reads({2}), "no variable 2"));
  EXPECT_TRUE(FailsWith(with_reads({-1}), "no variable -1"));
  EXPECT_TRUE(FailsWith(with_reads({0}), "'flag' does not fit"));
  EXPECT_TRUE(FailsWith(with_reads({1, 1, 1, 1}), "more variables than ports"));
  EXPECT_TRUE(FailsWith(with_table({{1}, {0}, 2}), "along axis 2"));
  EXPECT_TRUE(FailsWith(with_table({{1}, {0}, 0}), "1 scales"));
  EXPECT_TRUE(FailsWith(with_table({{1}, {}}), "0 zero points"));
  EXPECT_TRUE(FailsWith(with_table({{std::numeric_limits<float>::infinity()}, {0}}), "range"));
  EXPECT_TRUE(FailsWith(loaded_after([](ModelDefinition& model, Signature&) {
                          model.variables[0].initial = Tensor(kBool, {}, BytesOfText("\2"));
                        }),
                        "neither 0 nor 1"));
}

TEST(StropFormat, RefusesAGraphThatWouldExpandWithoutEnd) {
  constexpr int kRepeats = 10000;
  flatbuffers::FlatBufferBuilder out;
  const auto entry = stored::CreateMetadataEntry(out, out.CreateString(std::string(kRepeats, 'x')));
  out.Finish(stored::CreateModel(out, 0, 0, out.CreateVector(std::vector(kRepeats / 4, entry))));
  EXPECT_TRUE(FailsWith(
      Loaded(Reframed({reinterpret_cast<const char*>(out.GetBufferPointer()), out.GetSize()})),
      "repeats its own parts"));
}

// Behind a valid checksum, as in a file made to harm.
TEST(StropFormat, AnyChangedByteGivesAnErrorOrASoundModel) {
  const std::string file = Must(Saved(ModelWithEverything()));
  const StropFrame parts = Must(ReadFrame(file));
  int refused = 0;
  for (size_t place = 0; place < parts.graph.size(); ++place) {
    for (const int flip : {0x01, 0x04, 0x80, 0xff}) {
      std::string graph(parts.graph);
      graph[place] = static_cast<char>(graph[place] ^ flip);
      const absl::StatusOr<ModelDefinition> model = Loaded(Reframed(graph, parts.weights));
      refused += model.ok() ? 0 : 1;
      if (!model.ok()) continue;
      for (const Signature& signature : model->signatures) {
        ASSERT_LE(signature.inputs().size(), signature.graph.inputs().size());
        ASSERT_TRUE(Succeeds(CopyGraph(signature.graph).status())) << place;
      }
    }
  }
  EXPECT_GT(refused, parts.graph.size());
}

}  // namespace
}  // namespace strop
