#include "schema/ops/custom.h"

#include "flatbuffers/flexbuffers.h"

#include "tests/formats/onnx/protos.h"
#include "tests/support/testing.h"

namespace strop::onnx_protos {
namespace {

class OutputsLikeInput final : public CustomOperator {
 public:
  absl::StatusOr<std::vector<TensorType>> Infer(absl::Span<const TensorType* const> inputs,
                                                int output_count,
                                                absl::string_view /*options*/) const override {
    return std::vector<TensorType>(output_count, *inputs[0]);
  }
  absl::Status Compute(const Problem& /*problem*/, absl::Span<const void* const> /*inputs*/,
                       absl::Span<void* const> /*outputs*/) const override {
    return Unsupported("these tests only load");
  }
};

absl::StatusOr<ModelDefinition> ReadWithWarp(const Proto& attributes) {
  const Proto node = NodeOf("Warp", {"x", "", "x"}, {"y", "z"}, NodeDomain("org.x") + attributes);
  return Read(ModelOf(node + Input("x", {2}) + Output("y")),
              {.custom_operators = {{"org.x.Warp", std::make_shared<OutputsLikeInput>()}}});
}

Proto NamedAttribute(const std::string& name, const Proto& value) {
  return BytesField(5, BytesField(1, name) + value);
}

TEST(OnnxCustom, AttributesArriveAsAFlexBuffersMap) {
  const Proto tensor = TensorHead("", DataType::kU8, {1, 2}) + RawData("ab");
  const ModelDefinition model = Must(ReadWithWarp(
      IntAttribute("steps", -3) + StringAttribute("mode", "soft") +
      NamedAttribute("gain", FloatField(2, 0.5F)) + NamedAttribute("sizes", PackedInts(8, {4, 5})) +
      NamedAttribute("table", BytesField(5, tensor))));
  const Node& node = model.signatures[0].graph.nodes().front();
  EXPECT_EQ(node.As(op::kCustom)->name, "org.x.Warp");
  EXPECT_EQ(node.input(1), nullptr);
  EXPECT_EQ(node.outputs.size(), 2);

  const Tensor& bytes = node.As(op::kCustom)->options;
  const flexbuffers::Map options =
      flexbuffers::GetRoot(bytes.data<uint8_t>(), bytes.count()).AsMap();
  EXPECT_EQ(options["steps"].AsInt64(), -3);
  EXPECT_EQ(options["mode"].AsString().str(), "soft");
  EXPECT_EQ(options["gain"].AsFloat(), 0.5F);
  EXPECT_EQ(options["sizes"].AsVector()[1].AsInt64(), 5);
  const flexbuffers::Map table = options["table"].AsMap();
  EXPECT_EQ(table["type"].AsInt64(), static_cast<int64_t>(DataType::kU8));
  EXPECT_EQ(table["dims"].AsVector().size(), 2);
  EXPECT_EQ(table["data"].AsBlob().data()[1], 'b');
}

TEST(OnnxCustom, RefusesAGraphAsAnAttribute) {
  EXPECT_TRUE(FailsWith(ReadWithWarp(GraphAttribute("body", "")), "the attribute 'body'"));
}

}  // namespace
}  // namespace strop::onnx_protos
