#include "schema/formats/tflite/inner_graph.h"

namespace strop::tflite {

// AddInput refuses only an invalid type, and these are those of values that exist.

Value* InnerGraph::BeginLoopBody() {
  Value* iteration = *graph_->AddInput("iteration", {DataType::kI64, Shape()});
  graph_->AddInput("condition", {DataType::kBool, Shape()}).IgnoreError();
  return iteration;
}

Value* InnerGraph::Pass(Value* outer, const std::optional<Shape>& shape) {
  arguments_.push_back(outer);
  TensorType type{outer->type.element, shape};
  Widen(type.shape, shape);  // The outer graph's symbols mean nothing here.
  return *graph_->AddInput(outer->name, std::move(type));
}

Value* InnerGraph::Capture(Value* outer) {
  if (outer->constant) return graph_->AddConstant(outer->constant, outer->name);
  return Pass(outer, outer->type.shape);
}

void InnerGraph::PassVariable(int variable) {
  arguments_.push_back(outer_.Read(variable));
  scope_.Read(variable);
}

void InnerGraph::ReturnVariables(const Effects& effects) {
  for (const int variable : effects.written) Return(scope_.Read(variable));
}

}  // namespace strop::tflite
