#include "optimizer/tuning/key.h"

#include <algorithm>
#include <array>

#include "absl/strings/numbers.h"
#include "absl/strings/str_join.h"

#include "kernels/core/constant_inputs.h"
#include "kernels/core/target.h"
#include "kernels/registry.h"
#include "schema/graph/op_def.h"
#include "schema/ops/activation.h"
#include "schema/ops/control_flow.h"
#include "schema/ops/quantized/quantized.h"
#include "schema/os/processor.h"

namespace strop {
namespace {

constexpr std::string_view kBeforeOperations = " operations=";

size_t GraphWeightTraffic(const Graph& graph) {
  size_t bytes = 0;
  for (const Node& node : graph.nodes()) {
    for (const auto& inner : SubgraphsOf(node)) bytes += GraphWeightTraffic(*inner);
    // Count only compute-heavy operators: others, such as an embedding look-up, read little of
    // their constants. Weights that a Cast or DequantizeLinear widens count at their widened size.
    if (node.op->operations == nullptr) continue;
    for (const Value* input : node.inputs) {
      if (input == nullptr || !input->dims()) continue;
      const bool is_widened = input->producer != nullptr && input->producer->op->elementwise;
      if (!(is_widened ? input->producer->input(0) : input)->constant) continue;
      bytes += ElementCount(*input->dims()) * SizeOf(input->type.element);
    }
  }
  return bytes;
}

std::string SizesText(const Operand& operand) {
  if (operand.dynamic_axes == 0) return ToString(operand.dims);
  return absl::StrJoin(AllAxes(operand.rank()), "x", [&](std::string* text, int64_t axis) {
    *text += operand.IsDynamic(axis) ? "?" : absl::StrCat(operand.dims[axis]);
  });
}

std::string OperandsText(const std::vector<Operand>& operands) {
  return absl::StrJoin(operands, ", ", [](std::string* text, const Operand& operand) {
    if (!operand.present) return absl::StrAppend(text, "none");
    absl::StrAppend(text, NameOf(operand.type), " ", SizesText(operand), " ",
                    operand.constant ? "constant" : operand.layout.Name(operand.rank()));
  });
}

// Whether a parameter can affect speed. Scales, zero points and clamp bounds cannot.
bool ChangesTheWork(const Field& field, const Activation* activation) {
  if (field.kind() == AttributeKind::kFloats || field.Holds<Saturation>() ||
      field.Holds<decltype(QuantizedPair::zero_points)>()) {
    return false;
  }
  if (field.Holds<Dims>()) return !static_cast<const Dims*>(field.member)->empty();
  return activation == nullptr ||
         (field.member != &activation->alpha && field.member != &activation->beta);
}

std::string ProblemText(const Problem& problem) {
  std::string text = absl::StrCat(problem.op->name(), "(", OperandsText(problem.inputs), ") -> ",
                                  OperandsText(problem.outputs));
  Attributes attrs = problem.params.ToAttributes();
  const auto* activation = problem.params.Find<Activation>();
  for (const Field& field : problem.params.fields()) {
    if (!ChangesTheWork(field, activation)) attrs.Erase(field.name);
  }
  for (const auto& [name, value] : attrs)
    absl::StrAppend(&text, " ", name, "=", AttributeText(value));
  if (kByteTypes.Contains(problem.input(kWeightsInput).type) && HasCentredWeights(problem)) {
    text += " centred";
  }
  if (problem.is_dynamic()) {
    absl::StrAppend(&text, std::string(kBeforeOperations),
                    static_cast<int64_t>(problem.Operations()));
  }
  return text;
}

}  // namespace

absl::string_view NameOf(WeightPlace place) {
  constexpr std::array<absl::string_view, 3> kNames = {"core-cache", "shared-cache", "memory"};
  return kNames[static_cast<int>(place)];
}

size_t WeightTraffic(const ModelDefinition& model) {
  size_t bytes = 0;
  for (const Signature& signature : model.signatures) {
    bytes = std::max(bytes, GraphWeightTraffic(signature.graph));
  }
  return bytes;
}

WeightPlace PlaceOfWeights(size_t traffic) {
  const CacheSizes& caches = HostTarget().caches;
  // Weights may fill half a cache. The rest is for activations, and for the growth from packing.
  if (traffic <= caches.core_bytes / 2) return WeightPlace::kCoreCache;
  return traffic <= caches.shared_bytes / 2 ? WeightPlace::kSharedCache : WeightPlace::kMemory;
}

const std::string& DeviceIdentifier() {
  static const std::string& identifier = *new std::string(absl::StrCat(
      Printable(ProcessorName()), ", ", InstructionSetOf(HostTarget().features).name, ", caches ",
      HostTarget().caches.core_bytes >> 10, "K and ", HostTarget().caches.shared_bytes >> 10, "K, ",
      LibraryVersion(Backend::kOneDnn).empty() ? "no oneDNN" : "oneDNN ",
      LibraryVersion(Backend::kOneDnn)));
  return identifier;
}

TuningKey TuningKey::Of(const Problem& problem, WeightPlace weights, int threads) {
  return {.device = DeviceIdentifier(),
          .threads = threads,
          .weights = weights,
          .problem = ProblemText(problem)};
}

std::pair<TuningKey, double> TuningKey::SplitOffSize() const {
  std::pair<TuningKey, double> parts(*this, 0);
  const size_t start = problem.rfind(kBeforeOperations);
  if (start == std::string::npos) return parts;
  const size_t end = start + kBeforeOperations.size();
  if (absl::SimpleAtod(problem.substr(end), &parts.second)) parts.first.problem.resize(end);
  return parts;
}

std::string TuningKey::ToString() const {
  return absl::StrCat(problem, "; threads ", threads, "; weights in ", NameOf(weights), "; ",
                      device, "; version ", version);
}

}  // namespace strop
