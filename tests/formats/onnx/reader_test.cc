// The wire format, the graph's structure and refusals. tests/conformance checks the numbers.
#include <algorithm>

#include "absl/strings/str_split.h"
#include "absl/strings/strip.h"
#include "gmock/gmock.h"

#include "schema/formats/onnx/operators.h"
#include "schema/graph/op_def.h"
#include "schema/ops/registry.h"
#include "tests/formats/onnx/protos.h"
#include "tests/support/testing.h"

namespace strop::onnx_protos {
namespace {

using testing::ElementsAre;
using testing::Pair;

Graph GraphOf(const Proto& model) { return std::move(Must(Read(model)).signatures[0].graph); }

// A model from the input "x" to the output "y".
Proto Between(const Proto& nodes, int64_t opset = 17) {
  return ModelOf(nodes + Input("x", {1, 1, 2}) + Output("y"), opset);
}

Proto ConvWeights() {
  return Initializer(TensorHead("w", DataType::kF32, {1, 1, 1}) + RawData(RawBytes<float>({3})));
}

Tensor ResultOf(const Proto& model) {
  return Must(Interpret(GraphOf(model), {Floats({1, 1, 2}, {-1, 2})}))[0];
}

Proto TwoDomainModel() {
  const Proto fused = NodeOf("FusedConv", {"x", "w"}, {"a"},
                             StringAttribute("activation", "Relu") + NodeDomain("com.microsoft"));
  return Between(fused + NodeOf("Neg", {"a"}, {"y"}) + ConvWeights()) + Opset("com.microsoft", 1);
}

TEST(OnnxWire, EveryPrefixIsRefusedAsTruncated) {
  const Proto model = TwoDomainModel();
  EXPECT_TRUE(Near(ResultOf(model), Floats({1, 1, 2}, {0, -6})));
  for (size_t size = 0; size < model.size(); ++size) {
    EXPECT_TRUE(FailsWith(Read(model.substr(0, size)), "truncated")) << size;
  }
}

TEST(OnnxWire, AChangedByteGivesAModelOrAMessage) {
  const Proto model = TwoDomainModel();
  for (size_t place = 0; place < model.size(); ++place) {
    for (const int bit : {0, 1, 3, 7}) {
      Proto damaged = model;
      damaged[place] = static_cast<char>(damaged[place] ^ (1 << bit));
      const absl::StatusOr<ModelDefinition> result = Read(damaged);
      EXPECT_TRUE(result.ok() ? result->signatures[0].outputs().size() == 1
                              : !result.status().message().empty());
    }
  }
}

TEST(OnnxWire, DamageIsNotCalledTruncation) {
  EXPECT_TRUE(
      FailsWith(Read(ModelOf(IntField(1, 5))), "field 1 of a graph has the wrong wire type"));
  EXPECT_TRUE(FailsWith(Read(ModelOf(Output("y").substr(0, 3))), "damaged: a field runs past"));
  EXPECT_TRUE(FailsWith(Read(ModelOf("\x0f")), "damaged: it is not a valid protocol buffer"));
  EXPECT_TRUE(FailsWith(Read(ModelOf(BytesField(1, ""))), "a node has no operator"));
}

TEST(OnnxWire, ALengthPast32BitsIsNotCutDown) {
  const Proto doc_string_of_4_gib = "\x32\x80\x80\x80\x80\x10";
  EXPECT_TRUE(FailsWith(Read(doc_string_of_4_gib + TwoDomainModel()), "truncated"));
}

TEST(OnnxWire, UnknownFieldsAreSkipped) {
  const Proto unknown = IntField(90, -1) + FloatField(91, 1) + BytesField(92, "text");
  const Proto model = unknown + Between(unknown + NodeOf("Neg", {"x"}, {"y"}, unknown));
  EXPECT_TRUE(Near(ResultOf(model), Floats({1, 1, 2}, {1, -2})));
}

TEST(OnnxWire, ListsMayMixPackedAndUnpackedNumbers) {
  const Proto perm = BytesField(1, "perm") + IntField(8, 2) + PackedInts(8, {0, 1});
  const Proto model = Between(NodeOf("Transpose", {"x"}, {"y"}, BytesField(5, perm)));
  EXPECT_TRUE(Near(ResultOf(model), Floats({2, 1, 1}, {-1, 2})));
}

TEST(OnnxWire, AnAttributeWithATypeAndNoValueIsZero) {
  const Proto alpha = BytesField(5, BytesField(1, "alpha") + IntField(20, 1));
  const Proto model = Between(NodeOf("LeakyRelu", {"x"}, {"y"}, alpha));
  EXPECT_TRUE(Near(ResultOf(model), Floats({1, 1, 2}, {0, 2})));
}

TEST(OnnxWire, NestingIsBounded) {
  Proto graph;
  for (int depth = 0; depth <= onnx::kDeepestNesting; ++depth) {
    graph = NodeOf("If", {"x"}, {"y"}, GraphAttribute("then_branch", graph));
  }
  EXPECT_TRUE(FailsWith(Read(ModelOf(graph)), "subgraphs nest more than 32 deep"));
}

TEST(OnnxGraph, KeepsNamesAndNamesUnnamedNodes) {
  const Graph graph = GraphOf(
      Between(NodeOf("Neg", {"x"}, {"a"}, NodeName("first")) + NodeOf("Relu", {"a"}, {"y"})));
  EXPECT_EQ(graph.nodes().front().name, "first");
  EXPECT_EQ(graph.nodes().front().output()->name, "a");
  EXPECT_EQ(graph.nodes().back().name, "Relu#1");
  EXPECT_EQ(graph.outputs()[0].name, "y");
}

TEST(OnnxGraph, LoadsALongChainWrittenBackwards) {
  constexpr int kLength = 20001;
  Proto nodes;
  for (int i = kLength; i > 0; --i) {
    nodes +=
        NodeOf("Neg", {i == 1 ? "x" : absl::StrCat(i - 1)}, {i == kLength ? "y" : absl::StrCat(i)});
  }
  EXPECT_TRUE(Near(ResultOf(Between(nodes)), Floats({1, 1, 2}, {1, -2})));
}

TEST(OnnxGraph, RefusesBrokenConnections) {
  const auto read = [](const Proto& nodes) { return Read(Between(nodes)); };
  const Proto neg = NodeOf("Neg", {"x"}, {"y"});
  EXPECT_TRUE(FailsWith(read(NodeOf("Neg", {"y"}, {"y"})), "a cycle through 'y'"));
  EXPECT_TRUE(FailsWith(read(NodeOf("Neg", {"a"}, {"y"}) + NodeOf("Neg", {"y"}, {"a"})), "cycle"));
  EXPECT_TRUE(FailsWith(read(NodeOf("Neg", {"a"}, {"y"})),
                        "node 'Neg#0' (Neg): nothing defines the value 'a'"));
  EXPECT_TRUE(FailsWith(read(""), "outputs: nothing defines the value 'y'"));
  EXPECT_TRUE(FailsWith(read(neg + neg), "'y' is defined twice"));
  EXPECT_TRUE(FailsWith(read(NodeOf("Constant", {}, {"x"}, IntAttribute("value_int", 1))),
                        "'x' is defined twice"));
  EXPECT_TRUE(FailsWith(read(neg + Input("x", {1})), "'x' is defined twice"));
  EXPECT_TRUE(FailsWith(read(NodeOf("Conv", {"x", ""}, {"y"})), "input 1 is missing"));
  EXPECT_TRUE(FailsWith(read(NodeOf("GlobalMaxPool", {"x"}, {"a", "y"})), "gives at most 1"));
  EXPECT_TRUE(FailsWith(Read(ModelOf(Input("x", {1}))), "the graph has no outputs"));
}

TEST(OnnxGraph, AnInitializerListedAsAnInputIsAConstant) {
  const Proto model =
      Between(NodeOf("Conv", {"x", "w", ""}, {"y"}) + ConvWeights() + Input("w", {1, 1, 1}));
  EXPECT_EQ(GraphOf(model).inputs().size(), 1);
  EXPECT_TRUE(Near(ResultOf(model), Floats({1, 1, 2}, {-3, 6})));
}

TEST(OnnxGraph, ReadsDynamicDimensionsAndUnknownRanks) {
  const Proto shape = BytesField(1, BytesField(2, "batch")) + BytesField(1, IntField(1, -1)) +
                      BytesField(1, "") + BytesField(1, IntField(1, 3));
  const Proto of_floats = IntField(1, 1);
  const Graph graph =
      GraphOf(ModelOf(InputOfType("a", BytesField(1, of_floats + BytesField(2, shape))) +
                      InputOfType("b", BytesField(1, of_floats)) + Input("c", {}) + Output("a")));
  EXPECT_EQ(ToString(*graph.inputs()[0].type.shape), "batch x ? x ? x 3");
  EXPECT_EQ(graph.inputs()[1].value->rank(), -1);
  EXPECT_EQ(graph.inputs()[2].value->rank(), 0);
}

TEST(OnnxGraph, IgnoresStoredShapes) {
  const Proto wrong =
      BytesField(1, "y") + BytesField(2, BytesField(1, IntField(1, 7) + BytesField(2, "")));
  const Graph graph = GraphOf(ModelOf(NodeOf("Neg", {"x"}, {"y"}) + Input("x", {2}) +
                                      BytesField(12, wrong) + BytesField(13, wrong)));
  EXPECT_EQ(ToString(graph.outputs()[0].type), "float32 2");
}

TEST(OnnxGraph, KeepsMetadata) {
  const Proto model = BytesField(2, "maker") + BytesField(3, "1.2") + BytesField(6, "About it") +
                      Between(NodeOf("Neg", {"x"}, {"y"})) +
                      BytesField(14, BytesField(1, "licence") + BytesField(2, "MIT"));
  EXPECT_THAT(Must(Read(model)).metadata,
              ElementsAre(Pair("description", "About it"), Pair("licence", "MIT"),
                          Pair("producer", "maker 1.2")));
}

TEST(OnnxOperators, TheTableIsSortedAndTheGraphHasWhatItPassesOn) {
  EXPECT_TRUE(std::ranges::is_sorted(SupportedOnnxOperators()));
  for (const onnx::Operator& op : onnx::AllOperators()) {
    if (op.adapter != nullptr) continue;
    const OpDef* def = FindOp(absl::StripPrefix(op.name, "com.microsoft."));
    ASSERT_NE(def, nullptr) << op.name;
    const Params defaults = Params::Defaults(*def->id.params_type);
    for (const absl::string_view name : absl::StrSplit(op.attributes, ' ', absl::SkipEmpty())) {
      EXPECT_NE(defaults.fields().Find(name), nullptr) << op.name << " " << name;
    }
  }
}

TEST(OnnxOperators, ListsAllUnsupportedOnesBeforeOtherFaults) {
  const Proto branch = GraphAttribute("body", NodeOf("Inner", {}, {"i"}, NodeName("deep")));
  const Proto function = BytesField(25, BytesField(1, "Block") + BytesField(10, "local") +
                                            BytesField(7, BytesField(4, "Called")));
  const Proto nodes = NodeOf("Neg", {"undefined"}, {"a"}) + NodeOf("Outer", {}, {"b"}, branch) +
                      NodeOf("Outer", {}, {"c"}) + NodeOf("Relu", {}, {"d"}, NodeDomain("org.x")) +
                      NodeOf("Block", {}, {"y"}, NodeDomain("local"));
  EXPECT_EQ(Read(Between(nodes) + function).status(),
            Unsupported("the model uses 4 unsupported operators:\n"
                        "  Called (node 'Called#0')\n"
                        "  Inner (node 'deep')\n"
                        "  Outer (2 nodes, first 'Outer#1')\n"
                        "  org.x.Relu (node 'Relu#3')"));
}

TEST(OnnxOperators, OpsetsAreJudgedByTheNodesThatUseThem) {
  const Proto neg = NodeOf("Neg", {"x"}, {"y"}, NodeDomain("ai.onnx"));
  EXPECT_TRUE(Succeeds(Read(Between(neg, 1) + Opset("unused", 99)).status()));
  EXPECT_TRUE(FailsWith(Read(Between(NodeOf("Add", {"x", "x"}, {"y"}), 6)),
                        "Add of opset 6, supported from opset 7"));
  EXPECT_TRUE(FailsWith(Read(Between(neg, 1000)), "uses opset 1000"));
}

TEST(OnnxOperators, FilesCannotReachWhatOnnxLacks) {
  const auto read = [](const Proto& node) { return Read(Between(node + ConvWeights())); };
  EXPECT_TRUE(FailsWith(read(NodeOf("ConvertLayout", {"x"}, {"y"})), "unsupported operator"));
  EXPECT_TRUE(FailsWith(read(NodeOf("Conv", {"x", "w", "", "x"}, {"y"})), "takes at most 3"));
  EXPECT_TRUE(FailsWith(read(NodeOf("MatMul", {"w", "x", "x"}, {"y"})), "takes at most 2"));
  EXPECT_TRUE(
      FailsWith(read(NodeOf("Conv", {"x", "w"}, {"y"}, StringAttribute("activation", "Relu"))),
                "'activation' is not one of this operator's"));
}

TEST(OnnxOperators, RefusesBadAttributes) {
  const auto softmax = [](const Proto& attributes) {
    return Read(Between(NodeOf("Softmax", {"x"}, {"y"}, attributes), 11));
  };
  EXPECT_TRUE(FailsWith(softmax(StringAttribute("axis", "1")), "'axis' has the wrong type"));
  EXPECT_TRUE(FailsWith(softmax(GraphAttribute("axis", "")), "'axis' has the wrong type"));
  EXPECT_TRUE(FailsWith(softmax(IntAttribute("axis", 1) + IntAttribute("axis", 2)), "given twice"));
  EXPECT_TRUE(FailsWith(softmax(IntAttribute("axis", 3)), "axis"));
}

TEST(OnnxOperators, RefusesTraining) {
  const std::vector<std::string> inputs(5, "x");
  EXPECT_TRUE(FailsWith(
      Read(Between(NodeOf("BatchNormalization", inputs, {"y"}, IntAttribute("training_mode", 1)))),
      "(BatchNormalization): training mode"));
  EXPECT_TRUE(FailsWith(Read(Between(NodeOf("BatchNormalization", inputs, {"y", "mean"}), 9)),
                        "(BatchNormalization): training mode"));
  const Proto dropout = NodeOf("Dropout", {"x", "", "t"}, {"y"});
  for (const Proto& flag : {Initializer(TensorHead("t", DataType::kBool, {}) + RawData("\1")),
                            Input("t", {}, DataType::kBool)}) {
    EXPECT_TRUE(FailsWith(Read(Between(dropout + flag)), "(Dropout): training mode"));
  }
}

TEST(OnnxOperators, RefusesOtherTypesByName) {
  const auto string_type = static_cast<DataType>(8);
  EXPECT_TRUE(
      FailsWith(Read(Between(Input("s", {1}, string_type))), "input 's': the element type string"));
  EXPECT_TRUE(FailsWith(Read(Between(InputOfType("s", BytesField(4, "")))), "'s' is a sequence"));
  EXPECT_TRUE(FailsWith(Read(Between(NodeOf("Cast", {"x"}, {"y"}, IntAttribute("to", 17)))),
                        "(Cast): the element type float8e4m3fn"));
}

// Adapters index their inputs and read their shapes, so each meets every count and odd ranks.
TEST(OnnxOperators, WrongInputsGiveAModelOrAMessage) {
  const Proto inputs = Input("scalar", {}) + Input("ints", {2}, DataType::kI64) +
                       InputOfType("unknown", BytesField(1, IntField(1, 1))) + ConvWeights();
  Random random(1);
  for (const std::string& op : SupportedOnnxOperators()) {
    for (int trial = 0; trial < 40; ++trial) {
      std::vector<std::string> names(random.Int(0, 5));
      for (std::string& name : names) {
        name = random.Pick<std::string>({"", "x", "w", "scalar", "ints", "unknown"});
      }
      const auto result =
          Read(Between(NodeOf(op, names, {"y"}) + inputs, random.Int(7, onnx::kNewestOpset)));
      EXPECT_TRUE(result.ok() || FailsWith(result, "node ") ||
                  FailsWith(result, "output 'y' is a sequence"))
          << result.status();
    }
  }
}

}  // namespace
}  // namespace strop::onnx_protos
