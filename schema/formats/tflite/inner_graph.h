#pragma once

#include <memory>
#include <vector>

#include "schema/formats/tflite/scope.h"

namespace strop::tflite {

// A subgraph for an If or a Loop while it is built, and the outer values that its inputs stand for.
class InnerGraph {
 public:
  explicit InnerGraph(Scope& outer) : outer_(outer), scope_(outer.import(), *graph_) {}

  Scope& scope() { return scope_; }
  // In the order of the inputs.
  const std::vector<Value*>& arguments() const { return arguments_; }
  std::shared_ptr<const Graph> graph() const { return graph_; }

  // Adds the two inputs that a Loop's body begins with, and returns the iteration's number.
  Value* BeginLoopBody();
  // An input, for which `shape` holds in every call.
  Value* Pass(Value* outer, const std::optional<Shape>& shape);
  // For a value that is the same in every call. A constant takes no input.
  Value* Capture(Value* outer);
  void PassVariable(int variable);

  void Return(Value* value) { graph_->AddOutput(value->name, value); }
  void ReturnVariables(const Effects& effects);

 private:
  Scope& outer_;
  std::shared_ptr<Graph> graph_ = std::make_shared<Graph>();
  Scope scope_;
  std::vector<Value*> arguments_;
};

}  // namespace strop::tflite
