#include "optimizer/quantizer/quantization_plan.h"

#include <algorithm>
#include <cmath>

#include "optimizer/passes/match.h"
#include "optimizer/passes/quantized/match.h"
#include "optimizer/quantizer/unfuse.h"
#include "schema/ops/activation.h"
#include "schema/ops/ops.h"

namespace strop {
namespace {

bool HoldsFloat32(const Value* value) { return value->type.element == DataType::kF32; }

// Whether the node's outputs can keep the scale and zero point of its input.
bool OnlyMovesData(const Node& node) {
  if (node.Is(op::kPad)) return node.input(2) == nullptr || ScalarOf(node.input(2)) == 0;
  if (const ResizeParams* resize = node.As(op::kResize)) {
    return resize->mode != ResizeParams::Mode::kCubic && !resize->crops();
  }
  return node.op->picks_elements;
}

// Whether the node, which is no convolution or GEMM, has an integer form in the QDQ fusion passes.
bool IsOtherQuantizableNode(const Node& node) {
  if (!std::ranges::all_of(node.outputs, HoldsFloat32) || node.inputs.empty()) return false;
  if (OnlyMovesData(node)) return !node.input(0)->constant || node.op->IsDataInput(1);
  return IsFunctionOfOneTensor(node) || node.Is(op::kAdd) || node.Is(op::kSub) ||
         node.Is(op::kMul) || node.Is(op::kAveragePool) || node.Is(op::kReduceMean) ||
         node.Is(op::kReduceSum) || node.Is(op::kSoftmax);
}

// The inputs that an integer form of the node reads as uint8.
std::vector<const Value*> ByteInputs(const Node& node) {
  const bool is_table = IsFunctionOfOneTensor(node);
  std::vector<const Value*> inputs;
  for (size_t i = 0; i < node.inputs.size(); ++i) {
    const Value* input = node.inputs[i];
    if (input != nullptr && node.op->IsDataInput(i) && !(is_table && input->constant)) {
      inputs.push_back(input);
    }
  }
  return inputs;
}

class QuantizationPlanner {
 public:
  QuantizationPlanner(const Graph& graph, const Ranges& ranges) : graph_(graph), ranges_(ranges) {}

  QuantizationPlan Run(const NodeSet& float_nodes) && {
    KeepThoseLeadingToGemms(Candidates(float_nodes));
    FindByteValues();
    ChooseParams();
    return std::move(result_);
  }

 private:
  bool IsInteger(const Node* node) const { return result_.integer_nodes.contains(node); }

  Range RangeOf(const Value* value) const {
    if (!value->constant) return ranges_.at(value);
    Range range;
    range.Include(value->constant.Load());
    return range;
  }

  // The convolutions and GEMMs that can be quantized, and the other nodes whose inputs will be
  // uint8 anyway.
  NodeSet Candidates(const NodeSet& float_nodes) const {
    const auto is_allowed = [&](const Node& node) {
      return !float_nodes.contains(&node) &&
             std::ranges::all_of(ByteInputs(node), [&](auto* v) { return RangeOf(v).finite; });
    };
    NodeSet candidates;
    ValueSet read_by_gemms;
    for (const Node& node : graph_.nodes()) {
      if (!IsQuantizableConvOrGemm(node) || !is_allowed(node)) continue;
      if (!RangeOf(node.input(kWeightsInput)).finite ||
          (node.input(kBiasInput) != nullptr && !RangeOf(node.input(kBiasInput)).finite)) {
        continue;
      }
      candidates.insert(&node);
      read_by_gemms.insert(node.input(0));
    }
    const auto is_bytes = [&](const Value* value) {
      return value->constant || read_by_gemms.contains(value) ||
             candidates.contains(value->producer);
    };
    for (const Node& node : graph_.nodes()) {
      if (IsOtherQuantizableNode(node) && std::ranges::all_of(ByteInputs(node), is_bytes) &&
          is_allowed(node)) {
        candidates.insert(&node);
      }
    }
    return candidates;
  }

  void KeepThoseLeadingToGemms(const NodeSet& candidates) {
    ValueSet wanted;
    const auto is_wanted = [&](const Value* value) { return wanted.contains(value); };
    for (auto node = graph_.nodes().rbegin(); node != graph_.nodes().rend(); ++node) {
      if (!candidates.contains(&*node)) continue;
      if (!node->op->has_epilogue() && std::ranges::none_of(node->outputs, is_wanted)) continue;
      result_.integer_nodes.insert(&*node);
      for (const Value* input : ByteInputs(*node)) wanted.insert(input);
    }
  }

  // Whether the value's producer and reader will fuse into one integer operator, so that the value
  // needs no QDQ pair.
  bool IsFusedAway(const Value* value, const Node& reader) const {
    const Node* producer = value->producer;
    if (!IsInteger(producer) || !OnlyReader(value) || OnlyMovesData(*producer)) return false;
    if (AsClamp(reader)) return true;
    const auto is_bare_gemm = [&](const Value* side) {
      return IsInteger(side->producer) && side->producer->op->has_epilogue() && OnlyReader(side);
    };
    if (!reader.Is(op::kAdd) || !is_bare_gemm(value)) return false;
    const Value* other = reader.input(reader.input(0) == value ? 1 : 0);
    return !other->constant && ProvablySameShape(value, other) &&
           (reader.input(0) == value || !is_bare_gemm(other));
  }

  void FindByteValues() {
    for (const Node& node : graph_.nodes()) {
      if (!IsInteger(&node)) continue;
      for (const Value* input : ByteInputs(node)) {
        if (!IsFusedAway(input, node) && result_.params.try_emplace(input).second) {
          byte_values_.push_back(input);
        }
      }
      if (node.op->has_epilogue()) byte_values_.push_back(node.input(kWeightsInput));
    }
  }

  // The input whose scale and zero point the value inherits, or null.
  const Value* MovedFrom(const Value* value) const {
    const Node* producer = value->producer;
    const bool moved =
        IsInteger(producer) && OnlyMovesData(*producer) && ByteInputs(*producer).size() == 1;
    return moved ? producer->input(0) : nullptr;
  }

  void ChooseParams() {
    // A value that only a Concat reads takes the Concat's scale and zero point, and so is not
    // requantized.
    for (auto value = byte_values_.rbegin(); value != byte_values_.rend(); ++value) {
      const auto entry = result_.params.find(*value);
      if (entry == result_.params.end()) continue;
      const Node* reader = OnlyReader(*value);
      const bool is_joined = reader != nullptr && reader->Is(op::kConcat);
      entry->second =
          is_joined ? result_.params.at(reader->output()) : Uint8Params::Over(RangeOf(*value));
    }
    ValueSet listed;
    for (const Value* value : byte_values_) {
      if (const Value* origin = MovedFrom(value)) {
        result_.params.at(value) = result_.params.at(origin);
      } else if (listed.insert(value).second) {
        result_.roundings.push_back(value);
      }
    }
  }

  const Graph& graph_;
  const Ranges& ranges_;
  // In the order of their first readers.
  std::vector<const Value*> byte_values_;
  QuantizationPlan result_;
};

}  // namespace

void Range::Include(const Tensor& floats) {
  for (const float x : absl::MakeSpan(floats.data<float>(), floats.count())) {
    finite &= std::isfinite(x);
    min = std::min(min, x);
    max = std::max(max, x);
  }
}

Uint8Params Uint8Params::Over(const Range& range) {
  // Round the bounds to 10 bits. Calibrated ranges differ in their last bits between CPUs, and the
  // quantized model seldom should.
  const auto coarse = [](float bound) {
    constexpr int kKeptBits = 10;
    int exponent = 0;
    const double fraction = std::frexp(bound, &exponent);
    return std::ldexp(std::rint(std::ldexp(fraction, kKeptBits)), exponent - kKeptBits);
  };
  constexpr double kSteps = 255;
  constexpr double kNarrowestRange = 1e-9;
  const double min = coarse(range.min);
  const double scale = std::max(coarse(range.max) - min, kNarrowestRange) / kSteps;
  return {static_cast<float>(scale), static_cast<int32_t>(std::rint(-min / scale))};
}

bool IsQuantizableConvOrGemm(const Node& node) {
  if (!node.op->has_epilogue() || !HoldsFloat32(node.output()) || node.input(0)->constant) {
    return false;
  }
  const Value* bias = node.input(kBiasInput);
  const Constant& weights = node.input(kWeightsInput)->constant;
  return weights && IsFloat(weights.type()) && weights.count() > 0 &&
         (bias == nullptr || bias->constant) && node.op->weight_channels(node);
}

std::vector<const Value*> ValuesToMeasure(const Graph& graph) {
  std::vector<const Value*> values;
  ValueSet listed;
  for (const Node& node : graph.nodes()) {
    if (!IsQuantizableConvOrGemm(node) && !IsOtherQuantizableNode(node)) continue;
    for (const Value* input : ByteInputs(node)) {
      if (!input->constant && listed.insert(input).second) values.push_back(input);
    }
  }
  return values;
}

QuantizationPlan PlanQuantization(const Graph& graph, const Ranges& ranges,
                                  const NodeSet& float_nodes) {
  return QuantizationPlanner(graph, ranges).Run(float_nodes);
}

}  // namespace strop
