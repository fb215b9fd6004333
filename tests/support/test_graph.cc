#include "tests/support/test_graph.h"

#include "schema/graph/op_def.h"
#include "schema/ops/registry.h"

namespace strop {

Value* TestGraph::AddInput(Shape shape, const Tensor& sample) {
  samples_.push_back(sample);
  return Must(
      graph_.AddInput(absl::StrCat("x", samples_.size() - 1), {sample.type(), std::move(shape)}));
}

Value* TestGraph::InputWith(const Tensor& sample) {
  return AddInput(ToShape(sample.dims()), sample);
}

Value* TestGraph::Input(const Dims& dims, DataType type) {
  return InputWith(random_.Uniform(dims, -1, 1, type));
}

Value* TestGraph::DynamicInput(const Dims& dims) {
  Shape shape;
  Dims sample;
  for (const int64_t size : dims) {
    shape.push_back(size < 0 ? Dim::Unknown() : size);
    sample.push_back(std::abs(size));
  }
  return AddInput(std::move(shape), random_.Uniform(sample));
}

Value* TestGraph::Weights(const Dims& dims, double low, double high) {
  return Fixed(random_.Uniform(dims, low, high));
}

Value* TestGraph::Op(absl::string_view op, std::vector<Value*> inputs, Attributes attrs) {
  return OpWithOutputs(1, op, std::move(inputs), std::move(attrs)).front();
}

std::vector<Value*> TestGraph::OpWithOutputs(int output_count, absl::string_view op,
                                             std::vector<Value*> inputs, Attributes attrs) {
  return Must(AddNamedNode(graph_, {op, std::move(inputs), std::move(attrs), output_count,
                                    absl::StrCat(op, graph_.nodes().size())}))
      ->outputs;
}

Value* TestGraph::Conv(Value* input, int64_t channels, bool bias) {
  Dims dims(input->rank(), 3);
  dims[0] = channels;
  dims[1] = (*input->type.shape)[1].value();
  return Op("Conv", {input, Weights(dims, -0.2, 0.2), bias ? Weights({channels}) : nullptr},
            {{"pads", Dims(2 * (input->rank() - 2), 1)}});
}

Value* TestGraph::BatchNorm(Value* input) {
  const Dims dims = {(*input->type.shape)[1].value()};
  return Op("BatchNormalization",
            {input, Weights(dims, -2, 2), Weights(dims), Weights(dims), Weights(dims, 0.5, 2)});
}

void TestGraph::Output(Value* value) {
  graph_.AddOutput(absl::StrCat("y", graph_.outputs().size()), value);
}

std::string OpsOf(const Graph& graph) {
  std::string ops;
  for (const Node& node : graph.nodes())
    absl::StrAppend(&ops, ops.empty() ? "" : " ", node.op->name());
  return ops;
}

testing::AssertionResult AllNear(const std::vector<Tensor>& actual,
                                 const std::vector<Tensor>& expected, double tolerance) {
  if (actual.size() != expected.size()) {
    return testing::AssertionFailure() << actual.size() << " tensors, not " << expected.size();
  }
  for (size_t i = 0; i < actual.size(); ++i) {
    if (auto near = Near(actual[i], expected[i], tolerance); !near)
      return near << "\nin output " << i;
  }
  return testing::AssertionSuccess();
}

}  // namespace strop
