#include "runtime/diagnosis/graph_run.h"

namespace strop {

Allowance LimitsOf(const ModelDefinition& source) {
  return {.memory = source.allowance.memory, .seconds_per_run = source.allowance.seconds_per_run};
}

GraphRun CompileToRun(Graph graph, const Allowance& limits, int threads) {
  ModelDefinition definition{.allowance = limits};
  definition.signatures.push_back({"", std::move(graph)});
  const auto executor = std::make_shared<Executor>(
      std::make_shared<const CompiledModel>(std::move(definition)), threads);
  return [executor](const std::vector<Tensor>& inputs) -> absl::StatusOr<std::vector<Tensor>> {
    for (size_t i = 0; i < inputs.size(); ++i) {
      STROP_RETURN_IF_ERROR(executor->SetInputDims(i, inputs[i].dims()));
      STROP_RETURN_IF_ERROR(executor->BindInput(i, inputs[i].data(), inputs[i].bytes().size()));
    }
    return RunForOutputs(*executor);
  };
}

absl::StatusOr<std::vector<Tensor>> RunForOutputs(Executor& executor) {
  STROP_RETURN_IF_ERROR(executor.Run());
  std::vector<Tensor> outputs;
  for (size_t i = 0; i < executor.signature().outputs().size(); ++i) {
    STROP_ASSIGN_OR_RETURN(const TensorRef output, executor.output(i));
    outputs.emplace_back(output.type, output.dims, Bytes::CopyOf(output.data, output.byte_size()));
  }
  return outputs;
}

Json DriftsToJson(const std::vector<OutputDrift>& drifts) {
  Json outputs = Json::Array();
  for (const OutputDrift& drift : drifts) {
    const auto measured = [&](double error) { return drift.is_compared ? Json(error) : Json(); };
    outputs.Append(Json::Object({{"name", drift.name},
                                 {"compared", drift.is_compared},
                                 {"relative_error", measured(drift.relative_error)},
                                 {"worst_part_error", measured(drift.worst_part_error)},
                                 {"largest_change", measured(drift.largest_change)},
                                 {"reshaped_samples", drift.reshaped_samples}}));
  }
  return outputs;
}

}  // namespace strop
