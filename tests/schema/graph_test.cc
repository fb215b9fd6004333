#include "schema/graph/graph.h"

#include "schema/graph/copier.h"
#include "schema/graph/model_definition.h"
#include "schema/graph/op_def.h"
#include "schema/graph/print.h"
#include "schema/graph/signature.h"
#include "schema/ops/builder.h"
#include "schema/ops/matrix.h"
#include "schema/ops/ops.h"
#include "schema/ops/registry.h"
#include "tests/support/testing.h"

namespace strop {
namespace {

using enum DataType;

class GraphTest : public testing::Test {
 protected:
  Value* Input(const Shape& shape, DataType type = kF32) {
    return Must(graph_.AddInput("x", {type, shape}));
  }
  absl::StatusOr<Node*> Add(absl::string_view op, std::vector<Value*> inputs,
                            Attributes attrs = {}) {
    return AddNamedNode(graph_, {op, std::move(inputs), std::move(attrs), 1, "n"});
  }

  Graph graph_;
};

TEST_F(GraphTest, DerivesTypesAndFillsInDefaults) {
  Value* x = Input({Dim::Symbol("batch"), 3});
  const Node* node = Must(Add("Gemm", {x, Input({3, 5}), nullptr}));
  EXPECT_EQ(node->inputs.size(), 2);
  EXPECT_EQ(node->As(op::kGemm)->alpha, 1);
  EXPECT_EQ(node->sources, std::vector<std::string>{"n"});
  EXPECT_EQ(node->output()->producer, node);
  EXPECT_EQ(node->output()->type.shape, (Shape{x->type.shape->front(), 5}));
}

TEST_F(GraphTest, DynamicDimensionsAreIndependentWhateverTheirNames) {
  const Shape shape = *Input({Dim::Symbol("n"), Dim::Symbol("n")})->type.shape;
  EXPECT_FALSE(shape[0] == shape[1]);
  EXPECT_EQ(ToString(graph_.inputs()[0].type), "float32 n x n");
}

TEST_F(GraphTest, AnUnknownRankPassesThrough) {
  EXPECT_EQ(Must(Add("Transpose", {Must(graph_.AddInput("x", {kI8}))}))->output()->rank(), -1);
}

TEST_F(GraphTest, RefusesABadNodeByNameAndChangesNothing) {
  Value* x = Input({2, 3});
  EXPECT_TRUE(FailsWith(Add("Nope\n", {x}), "node 'n' (Nope\\n): Strop has no such operator"));
  EXPECT_TRUE(FailsWith(Add("MatMul", {x, x}), "node 'n' (MatMul)"));
  EXPECT_TRUE(FailsWith(Add("Transpose", {x}, {{"perm", Dims{0, 0}}}), "not an order"));
  EXPECT_TRUE(FailsWith(Add("Transpose", {x}, {{"perm", 1}}), "must be a list of integers"));
  EXPECT_TRUE(FailsWith(Add("Transpose", {x}, {{"order", 1}}), "'order' is not supported"));
  EXPECT_TRUE(FailsWith(Add("Conv", {x, x}, {{"auto_pad", std::string("SOME")}}), "not one of"));
  EXPECT_TRUE(FailsWith(graph_.AddInput("y", {kF32, Shape{-2}}), "input 'y'"));
  EXPECT_TRUE(graph_.nodes().empty());
  EXPECT_FALSE(x->is_used());
  EXPECT_EQ(graph_.value_count(), 1);
}

TEST_F(GraphTest, ReplacesAndRemovesANode) {
  Value* x = Input({2, 2});
  Node* old_node = Must(Add("Transpose", {x}));
  Node* square = Must(Add("MatMul", {old_node->output(), old_node->output()}));
  graph_.AddOutput("a", old_node->output());
  graph_.AddOutput("b", square->output());

  Node* new_node = Must(AddNamedNode(graph_, {"MatMul", {x, x}}, old_node));
  graph_.ReplaceUses(old_node->output(), new_node->output());
  EXPECT_FALSE(old_node->output()->is_used());
  graph_.RemoveNode(old_node);

  EXPECT_EQ(&graph_.nodes().front(), new_node);
  EXPECT_EQ(graph_.nodes().size(), 2);
  EXPECT_EQ(x->readers, (std::vector{new_node, new_node}));
  EXPECT_EQ(new_node->output()->readers, (std::vector{square, square}));
  EXPECT_EQ(new_node->output()->output_uses, 1);
  EXPECT_EQ(graph_.outputs()[0].name, "a");
  EXPECT_EQ(Must(Interpret(graph_, {Floats({2, 2}, {1, 1, 0, 1})})),
            (std::vector{Floats({2, 2}, {1, 2, 0, 1}), Floats({2, 2}, {1, 4, 0, 1})}));
}

TEST_F(GraphTest, PointersSurviveGrowthAndMoves) {
  Value* x = Input({2});
  Node* first = Must(Add("Transpose", {x}));
  for (int i = 0; i < 1000; ++i) Must(Add("Transpose", {x}));
  Graph moved = std::move(graph_);
  EXPECT_EQ(moved.inputs()[0].value, x);
  moved.RemoveNode(first);
  EXPECT_EQ(x->readers.size(), 1000);
}

TEST_F(GraphTest, ACopyDerivesShapesAfreshAndDropsUnusedConstants) {
  graph_.AddConstant(Floats({1}, {1}));
  Value* weights = graph_.AddConstant(Tensor::Zeros(kF32, {3, 5}));
  graph_.AddOutput(
      "y", Must(Add("MatMul", {Input({Dim::Unknown(), Dim::Unknown()}), weights}))->output());

  const Graph copy = Must(CopyGraph(graph_, {{kF32, Shape{7, 3}}}));
  EXPECT_EQ(copy.value_count(), 3);
  EXPECT_EQ(copy.outputs()[0].value->dims(), (Dims{7, 5}));
  EXPECT_EQ(copy.nodes().front().input(1)->constant.identity(), weights->constant.identity());
  EXPECT_TRUE(FailsWith(CopyGraph(graph_, {{kF32, Shape{7, 4}}}), "node 'n' (MatMul)"));
}

TEST_F(GraphTest, ABuildersFirstErrorSticks) {
  Value* x = Input({2, 3});
  Builder builder(graph_);
  EXPECT_EQ(builder.Transpose(x, {0, 1}), x);
  builder.SetOrigin("first");
  Value* bad = builder.Add(op::kMatMul, {x, x});
  builder.SetOrigin("second");
  builder.Add(op::kTranspose, {bad});
  EXPECT_TRUE(FailsWith(builder.status(), "'first'"));
  EXPECT_TRUE(graph_.nodes().empty());
}

TEST_F(GraphTest, PrintsOneLinePerPart) {
  graph_.AddOutput("y", Must(Add("Transpose", {Input({2, 3})}, {{"perm", Dims{1, 0}}}))->output());
  EXPECT_EQ(ToString(graph_),
            "%0: float32 2x3 = input 'x'\n"
            "%1: float32 3x2 = Transpose(%0) perm=[1,0]  # n\n"
            "output 'y' = %1\n");
}

TEST_F(GraphTest, ASignatureHidesItsVariables) {
  graph_.AddOutput("y", Input({1}));
  graph_.AddOutput("state", Input({2}));
  const Signature signature{"step", std::move(graph_), {0}, {0}};
  ASSERT_EQ(signature.inputs().size(), 1);
  ASSERT_EQ(signature.outputs().size(), 1);
  EXPECT_EQ(signature.outputs()[0].name, "y");
}

// The outputs' types for inputs of the given types. Nothing is an omitted input.
absl::StatusOr<std::vector<DataType>> TypesBySignature(
    absl::string_view signature, const std::vector<std::optional<DataType>>& types,
    int output_count = 1) {
  static constexpr Op<> kExample("Example");
  const OpDef op{.id = kExample, .signature = signature};
  Graph graph;
  Node node;
  node.op = &op;
  for (const std::optional<DataType>& type : types) {
    node.inputs.push_back(type ? Must(graph.AddInput("x", {*type})) : nullptr);
  }
  return MatchSignature(node, output_count);
}

TEST(OperatorSignature, GivesTheOutputsTypes) {
  EXPECT_EQ(Must(TypesBySignature("T U -> U T", {kF32, kI8}, 2)), (std::vector{kI8, kF32}));
  EXPECT_EQ(Must(TypesBySignature("F I? I? -> l", {kF16, std::nullopt, kI32})), std::vector{kI64});
  EXPECT_EQ(Must(TypesBySignature("I I -> b", {kI32, kI64})), std::vector{kBool});
  EXPECT_EQ(Must(TypesBySignature("N* -> N*", {kU8, kU8, kU8}, 2)), (std::vector{kU8, kU8}));
}

TEST(OperatorSignature, SaysWhatDoesNotMatch) {
  EXPECT_TRUE(FailsWith(TypesBySignature("T T -> T", {kF32}), "1 inputs, and needs 2"));
  EXPECT_TRUE(FailsWith(TypesBySignature("T -> T", {kF32, kF32}), "takes at most 1"));
  EXPECT_TRUE(FailsWith(TypesBySignature("T T -> T", {std::nullopt, kF32}), "input 0 is missing"));
  EXPECT_TRUE(FailsWith(TypesBySignature("T T -> T", {kF32, kF16}), "an earlier input is float32"));
  EXPECT_TRUE(FailsWith(TypesBySignature("F -> F", {kI32}), "int32, not a float type"));
  EXPECT_TRUE(FailsWith(TypesBySignature("T -> T", {kF32}, 2), "2 outputs"));
  EXPECT_TRUE(FailsWith(TypesBySignature("T -> T*", {kF32}, 1 << 30), "outputs"));
}

TEST(Operators, AreDefinedOnceAndInFull) {
  for (const OpDef& op : AllOps()) {
    SCOPED_TRACE(std::string(op.name()));
    EXPECT_EQ(FindOp(op.name()), &op);
    EXPECT_NE(op.infer, nullptr);
    EXPECT_TRUE(op.signature.find('_') == absl::string_view::npos || op.output_type != nullptr);
  }
}

}  // namespace
}  // namespace strop
