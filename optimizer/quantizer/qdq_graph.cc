#include "optimizer/quantizer/qdq_graph.h"

#include <algorithm>
#include <cmath>

#include "optimizer/passes/quantized/match.h"
#include "optimizer/quantizer/unfuse.h"
#include "optimizer/quantizer/weights.h"
#include "schema/graph/copier.h"
#include "schema/ops/activation.h"
#include "schema/ops/quantized/quantized.h"
#include "schema/support/hash_table.h"

namespace strop {
namespace {

class QdqGraphWriter {
 public:
  QdqGraphWriter(const Graph& source, const QuantizationPlan& plan, const ValueSet& rounded)
      : source_(source), plan_(plan), rounded_(rounded), copier_(source, target_) {}

  absl::StatusOr<Graph> Write(absl::Span<const Value* const> probes) && {
    for (const Port& port : source_.inputs()) {
      STROP_ASSIGN_OR_RETURN(Value * input, target_.AddInput(port.name, port.type, port.metadata));
      copier_.Map(port.value, input);
    }
    for (const Node& node : source_.nodes()) WriteNode(node);
    for (const Value* probe : probes) target_.AddOutput(probe->name, ForFloatReader(probe));
    for (const Port& port : source_.outputs()) {
      target_.AddOutput(port.name, ForFloatReader(port.value), port.metadata,
                        port.type.quantization);
    }
    STROP_RETURN_IF_ERROR(builder_.status());
    return std::move(target_);
  }

 private:
  void WriteNode(const Node& node) {
    const bool is_integer = plan_.integer_nodes.contains(&node);
    const bool is_table = IsFunctionOfOneTensor(node);
    builder_.SetOrigin(node.name, node.sources);
    std::vector<Value*> inputs;
    for (size_t i = 0; i < node.inputs.size(); ++i) {
      const Value* input = node.inputs[i];
      const bool as_bytes = is_integer && node.op->IsDataInput(i) && input != nullptr &&
                            !(is_table && input->constant);
      inputs.push_back(as_bytes ? FakeQuantized(input) : ForFloatReader(input));
    }
    if (is_integer && node.op->has_epilogue() && rounded_.contains(node.input(kWeightsInput))) {
      RoundWeightsAndBias(node, inputs);
    }
    const std::vector<Value*> outputs = builder_.AddWithOutputs(
        static_cast<int>(node.outputs.size()), node.op->id, std::move(inputs), node.params);
    for (size_t i = 0; i < outputs.size(); ++i) {
      outputs[i]->name = node.outputs[i]->name;
      copier_.Map(node.outputs[i], outputs[i]);
      if (is_integer) FakeQuantized(node.outputs[i]);
    }
  }

  Value* FakeQuantized(const Value* value) {
    const auto entry = plan_.params.find(value);
    if (entry == plan_.params.end() || !rounded_.contains(value)) return copier_.CopyOf(value);
    Value*& result = fake_quantized_[value];
    if (result == nullptr) {
      Value* scale = builder_.Scalar(DataType::kF32, entry->second.scale);
      Value* zero_point = builder_.Scalar(DataType::kU8, entry->second.zero_point);
      Value* bytes = builder_.Add(op::kQuantizeLinear, {copier_.CopyOf(value), scale, zero_point});
      result = builder_.Add(op::kDequantizeLinear, {bytes, scale, zero_point});
    }
    return result;
  }

  // The value as a float node reads it: fake-quantized if an integer node produces it, and
  // otherwise at full precision.
  Value* ForFloatReader(const Value* value) {
    const bool from_integers = value != nullptr && plan_.integer_nodes.contains(value->producer);
    return from_integers ? FakeQuantized(value) : copier_.CopyOf(value);
  }

  void RoundWeightsAndBias(const Node& layer, std::vector<Value*>& inputs) {
    const Constant& weights = layer.input(kWeightsInput)->constant;
    const int64_t axis = ChannelAxes::Of(layer).weights;
    std::vector<float> scales = ChannelScales(weights, axis);
    if (const Value* given = layer.input(kBiasInput)) {
      const std::vector<double> bias = given->constant.Load().ToDoubles();
      const float input_scale = plan_.params.at(layer.input(0)).scale;
      // The quantized bias may fill half of the int32 accumulator. If it would be larger, the
      // weights get a coarser scale: they are then so small beside the bias that the loss does not
      // show.
      constexpr double kLargestBias = 0x1p30;
      for (size_t i = 0; i < bias.size(); ++i) {
        float& scale = scales[i % scales.size()];
        scale = std::max(scale, static_cast<float>(std::abs(bias[i]) / input_scale / kLargestBias));
      }
      std::vector<float> units;
      std::vector<int32_t> steps;
      for (size_t i = 0; i < bias.size(); ++i) {
        const float unit = units.emplace_back(input_scale * scales[i % scales.size()]);
        steps.push_back(
            unit > 0 ? Saturation::Of(DataType::kI32).Apply(static_cast<float>(bias[i] / unit))
                     : 0);
      }
      const Dims dims = {std::ssize(bias)};
      inputs[kBiasInput] =
          builder_.Add(op::kDequantizeLinear, {builder_.AddConstant(Tensor::Of(dims, steps)),
                                               builder_.AddConstant(Tensor::Of(dims, units))});
    }
    inputs[kWeightsInput] = AddInt8Weights(weights, axis, scales, builder_);
  }

  const Graph& source_;
  const QuantizationPlan& plan_;
  const ValueSet& rounded_;
  Graph target_;
  Builder builder_{target_};
  GraphCopier copier_;
  HashMap<const Value*, Value*> fake_quantized_;
};

}  // namespace

absl::StatusOr<Graph> InsertQdq(const Graph& graph, const QuantizationPlan& plan,
                                const ValueSet& rounded, absl::Span<const Value* const> probes) {
  return QdqGraphWriter(graph, plan, rounded).Write(probes);
}

}  // namespace strop
