#include "optimizer/lowering/strictness.h"

#include <algorithm>
#include <cmath>

#include "kernels/core/constant_inputs.h"
#include "schema/graph/op_def.h"
#include "schema/ops/activation.h"
#include "schema/ops/control_flow.h"
#include "schema/ops/squeeze_excite.h"

namespace strop {
namespace {

// Bit flags: the numerical properties of a value that its readers rely on.
using Demands = uint8_t;
// A result that should be zero or a whole number is exactly that. The demand ends at a layer with a
// learned bias, whose results are never such numbers.
constexpr Demands kExactValues = 1;
// Equal input windows give bit-identical results, as peak detection needs on a flat background.
constexpr Demands kExactTies = 2;
// Subnormal numbers are not flushed to zero: one may be an epsilon that was fused into a layer's
// bias or into a bound of its activation.
constexpr Demands kSubnormals = 4;

// Writes only if the flag changes. Another compiled model may mark a graph again while sessions
// read it, and a write would be a data race.
void Raise(bool& flag) {
  if (!flag) flag = true;
}

bool HoldsFloats(const Value* value) { return value != nullptr && IsFloat(value->type.element); }

// What the node itself demands of one of its inputs.
Demands OwnDemands(const Node& node, size_t input) {
  if (!HoldsFloats(node.input(input)) || node.input(input)->constant) return 0;
  // Only elementwise operators need subnormals. Others, such as normalizations, have an epsilon of
  // their own or need none.
  const Demands exact = kExactValues | (node.op->elementwise ? kSubnormals : 0);
  if (node.op->tests_equality) return exact | kExactTies;
  const uint32_t amplified = node.op->amplified_inputs ? node.op->amplified_inputs(node) : 0;
  return ((amplified >> std::min<size_t>(input, 31)) & 1) != 0 ? exact : 0;
}

// The union of the demands of all nodes, subgraphs included.
Demands DemandsWithin(const Graph& graph) {
  Demands demands = 0;
  for (const Node& node : graph.nodes()) {
    for (size_t i = 0; i < node.inputs.size(); ++i) demands |= OwnDemands(node, i);
    for (const auto& inner : SubgraphsOf(node)) demands |= DemandsWithin(*inner);
  }
  return demands;
}

bool IsSubnormalFloat(double number) { return number != 0 && std::abs(number) < 0x1p-126; }

// Whether the bias looks trained and is fractional in every channel. A channel with a whole bias,
// such as 0, could still carry an exact mask.
bool AddsLearnedBias(const Node& node) {
  const Value* bias = node.input(kBiasInput);
  return bias != nullptr && bias->constant && LooksLearned(bias->constant) &&
         std::ranges::none_of(bias->constant.Load().ToDoubles(),
                              [](double number) { return number == std::floor(number); });
}

bool AddsSubnormalEpsilon(const Node& node) {
  const Value* bias = node.input(kBiasInput);
  return HoldsFloats(bias) && bias->constant &&
         std::ranges::all_of(bias->constant.Sample(), IsSubnormalFloat);
}

// Backward dataflow analysis: propagates demands from readers to producers, and marks the
// convolutions and GEMMs that they reach. It starts with `on_outputs` on the graph's outputs from
// `first_output` on. Returns the union of the demands on the graph's inputs.
Demands PassDemandsBack(const Graph& graph, Demands on_outputs, size_t first_output = 0) {
  std::vector<Demands> demands(graph.value_count());
  for (size_t i = first_output; i < graph.outputs().size(); ++i) {
    demands[graph.outputs()[i].value->id] = on_outputs;
  }
  for (auto node = graph.nodes().rbegin(); node != graph.nodes().rend(); ++node) {
    Demands on_results = 0;
    for (const Value* output : node->outputs) {
      if (HoldsFloats(output)) on_results |= demands[output->id];
    }
    Demands passed = on_results;
    for (const auto& inner : SubgraphsOf(*node)) {
      // A loop's outputs feed its next iteration, so they also carry the body's own demands.
      passed |=
          PassDemandsBack(*inner, on_results | (node->Is(op::kLoop) ? DemandsWithin(*inner) : 0));
    }
    if (node->op->has_epilogue()) {
      if (on_results != 0) Raise(node->strictness.direct_sums);
      if ((on_results & kSubnormals) != 0 || AddsSubnormalEpsilon(*node)) {
        Raise(node->strictness.keeps_subnormals);
      }
      if ((passed & kExactValues) != 0 && AddsLearnedBias(*node)) passed &= kExactTies;
    } else if (node->Is(op::kSqueezeExcite) && (on_results & kSubnormals) != 0) {
      Raise(node->strictness.keeps_subnormals);
    }
    for (size_t i = 0; i < node->inputs.size(); ++i) {
      if (HoldsFloats(node->inputs[i]))
        demands[node->inputs[i]->id] |= passed | OwnDemands(*node, i);
    }
  }
  Demands on_inputs = 0;
  for (const Port& port : graph.inputs()) on_inputs |= demands[port.value->id];
  return on_inputs;
}

bool HoldsSubnormal(const Constant& constant) {
  // Larger constants are only sampled: they are tables, or one number repeated.
  constexpr int64_t kMostElementsRead = 1 << 16;
  if (!constant || !IsFloat(constant.type())) return false;
  return std::ranges::any_of(
      constant.count() <= kMostElementsRead ? constant.Load().ToDoubles() : constant.Sample(),
      IsSubnormalFloat);
}

bool HasSubnormalParameter(const Node& node) {
  return std::ranges::any_of(node.params.fields(), [](const Field& field) {
    const std::optional<Attribute> value = field.value();
    if (!value) return false;
    if (const auto* number = std::get_if<float>(&*value)) return IsSubnormalFloat(*number);
    if (const auto* tensor = std::get_if<Tensor>(&*value)) return HoldsSubnormal(*tensor);
    const auto* numbers = std::get_if<std::vector<float>>(&*value);
    return numbers != nullptr && std::ranges::any_of(*numbers, IsSubnormalFloat);
  });
}

// Forward dataflow analysis: marks the nodes that a subnormal constant can reach. It stops at
// convolutions and GEMMs that flush to zero anyway. Returns whether the graph meets one.
bool PassSubnormalsOn(const Graph& graph, bool in_inputs) {
  std::vector<bool> may_hold(graph.value_count());
  for (const Port& port : graph.inputs()) may_hold[port.value->id] = in_inputs;
  bool is_met = false;
  for (const Node& node : graph.nodes()) {
    const bool is_gemm = node.op->flushes_subnormals;
    if (is_gemm && !node.strictness.keeps_subnormals) continue;
    bool meets = node.strictness.meets_subnormals || HasSubnormalParameter(node);
    for (size_t i = 0; i < node.inputs.size(); ++i) {
      const Value* input = node.inputs[i];
      // Subnormals among trained weights are accidental, and do not count.
      if (!HoldsFloats(input) || (is_gemm && i == kWeightsInput)) continue;
      meets = meets || may_hold[input->id] || HoldsSubnormal(input->constant);
    }
    for (const auto& inner : SubgraphsOf(node)) {
      // A loop's outputs feed its next iteration, so a subnormal inside may reach the inputs too.
      if (PassSubnormalsOn(*inner, meets) && !meets) meets = PassSubnormalsOn(*inner, true);
    }
    if (meets) Raise(node.strictness.meets_subnormals);
    for (const Value* output : node.outputs) may_hold[output->id] = meets;
    is_met |= meets;
  }
  return is_met || std::ranges::any_of(graph.outputs(), [](const Port& port) {
           return HoldsSubnormal(port.value->constant);
         });
}

}  // namespace

void MarkSensitiveGemms(const ModelDefinition& model) {
  // Any signature may read what another has written to a variable.
  Demands on_variables = 0;
  for (const Signature& signature : model.signatures) {
    if (!signature.variables_read.empty()) on_variables |= DemandsWithin(signature.graph);
  }
  for (const Signature& signature : model.signatures) {
    PassDemandsBack(signature.graph, on_variables, signature.outputs().size());
  }
}

void MarkReadersOfSubnormals(const ModelDefinition& model) {
  for (const Signature& signature : model.signatures) PassSubnormalsOn(signature.graph, false);
}

}  // namespace strop
