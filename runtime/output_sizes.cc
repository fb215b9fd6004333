#include "runtime/output_sizes.h"

#include <algorithm>

#include "schema/graph/inference.h"
#include "schema/ops/control_flow.h"
#include "schema/support/hash_table.h"

namespace strop {
namespace {

// How many nodes back from an output a size is traced, which bounds the stack.
constexpr int kMostDepth = 64;

class LateSizes {
 public:
  LateSizes(const StagedGraph& staged, TensorRefs inputs, absl::Span<const TensorRef> first_results)
      : graph_(*staged.graph), inputs_(inputs) {
    const Stage& first = staged.stages.front().cut;
    for (size_t i = 0; i < inputs.size(); ++i) known_[first.inputs[i]] = inputs[i]->dims;
    for (size_t i = 0; i < first_results.size(); ++i)
      known_[first.outputs[i]] = first_results[i].dims;
  }

  std::optional<Dims> Of(const Value& value, int depth = 0) {
    if (const auto known = known_.find(&value); known != known_.end()) return known->second;
    std::optional<Dims> dims = FromSymbols(value);
    if (!dims && depth < kMostDepth) dims = FromProducer(value, depth);
    if (dims) known_[&value] = *dims;
    return dims;
  }

 private:
  std::optional<Dims> FromSymbols(const Value& value) const {
    if (!value.type.shape || value.dims()) return value.dims();
    const auto size_of = [&](absl::string_view name) {
      const Dim symbol = Dim::Symbol(name);
      for (size_t i = 0; i < inputs_.size(); ++i) {
        const Value& input = *graph_.inputs()[i].value;
        for (int64_t axis = 0; axis < input.rank(); ++axis) {
          if ((*input.type.shape)[axis] == symbol) return Dim(inputs_[i]->dims[axis]);
        }
      }
      return Dim::Unknown();
    };
    Dims dims;
    for (const Dim& size : *value.type.shape) {
      const Dim number = size.Substitute(size_of);
      // Shape inference takes symbols to be nonzero where a 0 has a meaning, as in Reshape.
      if (!number.is_constant() || number.value() <= 0) return std::nullopt;
      dims.push_back(number.value());
    }
    return CheckDims(value.type.element, dims).ok() ? std::optional(dims) : std::nullopt;
  }

  std::optional<Dims> FromProducer(const Value& value, int depth) {
    const Node* node = value.producer;
    if (node == nullptr || HasSubgraphs(*node)) return std::nullopt;
    const size_t count = node->inputs.size();
    // Those of the inputs, then those of the outputs.
    std::vector<Dims> dims(count + node->outputs.size());
    std::vector<Tensor> contents(count);
    std::vector<SizedInput> sized(count);
    for (size_t i = 0; i < count; ++i) {
      const Value* input = node->inputs[i];
      if (input == nullptr) continue;
      if (node->op->IsShapingInput(i)) {
        if (!input->constant) return std::nullopt;
        contents[i] = input->constant.Load();
      }
      const std::optional<Dims> known = Of(*input, depth + 1);
      if (!known) return std::nullopt;
      sized[i] = {&(dims[i] = *known), contents[i].bytes().data()};
    }
    Dims elements;
    if (!InferSizes(*node, sized, absl::MakeSpan(dims).subspan(count), elements).ok()) {
      return std::nullopt;
    }
    return dims[count + (std::ranges::find(node->outputs, &value) - node->outputs.begin())];
  }

  const Graph& graph_;
  TensorRefs inputs_;
  HashMap<const Value*, Dims> known_;
};

}  // namespace

bool PredictOutputs(const StagedGraph& graph, TensorRefs inputs,
                    absl::Span<const TensorRef> first_results, absl::Span<TensorRef> outputs) {
  // Most graphs are one stage, and need none.
  std::optional<LateSizes> late;
  for (size_t i = 0; i < outputs.size(); ++i) {
    const int result = graph.outputs[i] - graph.stages.front().first_output;
    if (result >= 0 && result < std::ssize(first_results)) {
      outputs[i].type = first_results[result].type;
      outputs[i].dims = first_results[result].dims;
      continue;
    }
    const Value& value = *graph.graph->outputs()[i].value;
    std::optional<Dims> dims = value.dims();
    if (!dims) dims = (late ? *late : late.emplace(graph, inputs, first_results)).Of(value);
    if (!dims) return false;
    outputs[i] = {value.type.element, *dims};
  }
  return true;
}

}  // namespace strop
