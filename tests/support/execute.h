// Running a graph as an app would. Only for tests that link the runtime.
#pragma once

#include <memory>
#include <vector>

#include "runtime/executor.h"
#include "schema/graph/copier.h"
#include "tests/support/testing.h"

namespace strop {

inline std::shared_ptr<const CompiledModel> Compile(const Graph& graph,
                                                    const LoweringOptions& options = {}) {
  ModelDefinition definition;
  definition.signatures.push_back({"main", Must(CopyGraph(graph))});
  return std::make_shared<CompiledModel>(std::move(definition), options);
}

inline absl::StatusOr<std::vector<Tensor>> Execute(Executor& executor,
                                                   const std::vector<Tensor>& inputs) {
  for (size_t i = 0; i < inputs.size(); ++i) {
    STROP_RETURN_IF_ERROR(executor.SetInputDims(i, inputs[i].dims()));
    STROP_RETURN_IF_ERROR(executor.BindInput(i, inputs[i].data(), inputs[i].bytes().size()));
  }
  STROP_RETURN_IF_ERROR(executor.Run());
  std::vector<Tensor> outputs;
  for (size_t i = 0; i < executor.signature().outputs().size(); ++i) {
    STROP_ASSIGN_OR_RETURN(const TensorRef output, executor.output(i));
    outputs.emplace_back(output.type, output.dims, Bytes::CopyOf(output.data, output.byte_size()));
  }
  return outputs;
}

}  // namespace strop
