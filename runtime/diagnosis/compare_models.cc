#include "runtime/diagnosis/compare_models.h"

#include <algorithm>
#include <limits>

#include "optimizer/quantizer/drift.h"
#include "runtime/diagnosis/layer_pairs.h"
#include "runtime/diagnosis/port_pairs.h"
#include "runtime/diagnosis/value_fit.h"

namespace strop {
namespace {

OutputDrift DriftBetween(const Tensor& original, const Tensor& changed, std::string name = "") {
  DriftMeter meter;
  meter.Add(original, changed);
  return meter.Result(std::move(name));
}

absl::Span<const Port> OutputPortsOf(const ProfiledModel& profiled) {
  return profiled.model->definition().signatures[profiled.signature].outputs();
}

// Against the other model's output of the same name, or else the nearest of that shape.
OutputDrift CompareOutput(const Tensor& stored, const Port& port, const ProfiledModel& other,
                          const std::vector<Tensor>& other_outputs) {
  const Tensor real = RealValues(stored, port);
  const absl::Span<const Port> ports = OutputPortsOf(other);
  const bool has_namesake = std::ranges::count(ports, port.name, &Port::name) > 0;
  OutputDrift nearest{.name = port.name, .reshaped_samples = 1, .is_compared = false};
  for (size_t i = 0; i < ports.size(); ++i) {
    if (has_namesake && ports[i].name != port.name) continue;
    // An ONNX file gives no scale for a quantized output.
    const bool lacks_scale = IsFloat(stored.type()) && ports[i].type.quantization == nullptr;
    const Tensor theirs = lacks_scale ? other_outputs[i] : RealValues(other_outputs[i], ports[i]);
    for (const Dims& move : WaysToArrange(theirs.dims(), real.dims())) {
      const Tensor arranged = Transposed(theirs, move).Reshaped(real.dims());
      OutputDrift drift =
          DriftBetween(real, FitValues(real, arranged, std::nullopt).Apply(arranged), port.name);
      if (!nearest.is_compared || drift.relative_error < nearest.relative_error) {
        nearest = std::move(drift);
      }
    }
  }
  return nearest;
}

// The baseline's result, with the error that the layer adds and no other.
Tensor WithOwnError(const LayerPair& pair) {
  Tensor result = ValueFit().Apply(pair.baseline->tensor);
  auto* const numbers = result.mutable_data<float>();
  for (int64_t i = 0, count = result.count(); i < count; ++i) {
    const float actual = pair.actual.data<float>()[i];
    const float ideal = pair.ideal.data<float>()[i];
    // Equal infinities, as in a mask, are no error.
    if (actual != ideal) numbers[i] += actual - ideal;
  }
  return result;
}

// Where a layer's harm is measured: at the outputs, or in a detector before suppression, which
// turns any error into another order of boxes.
Expectations ProbesOf(const Recording& baseline) {
  Expectations probes;
  for (const RecordedValue& value : baseline.values) {
    if (baseline.run.detection_candidates.contains(value.key)) probes[value.key] = value.tensor;
  }
  if (!probes.empty()) return probes;
  for (int i = 0; i < std::ssize(baseline.outputs); ++i) probes[{true, i}] = baseline.outputs[i];
  return probes;
}

absl::StatusOr<double> OutputErrorOf(const LayerPair& pair, const Recording& baseline,
                                     const Expectations& probes) {
  const ValueKey key = pair.baseline->key;
  const Expectations corrections = {{key, WithOwnError(pair)}};
  std::set<ValueKey> shown = {key};
  for (const auto& [probe, tensor] : probes) shown.insert(probe);
  double worst = 0;
  const auto measure = [&](const ObservedValue& observed) {
    const auto probe = probes.find(observed.key);
    if (probe == probes.end()) return true;
    const Tensor& changed = observed.key == key ? corrections.at(key) : observed.tensor;
    worst = std::max(worst, DriftBetween(probe->second, changed).worst_part_error);
    return true;
  };
  STROP_RETURN_IF_ERROR(
      baseline.model.Run({.corrections = &corrections, .only = &shown}, measure).status());
  return worst;
}

absl::StatusOr<std::vector<ComparedLayer>> RankLayers(const Recording& baseline,
                                                      const Recording& other) {
  STROP_ASSIGN_OR_RETURN(const std::vector<LayerPair> pairs, PairLayers(baseline, other));
  const Expectations probes = ProbesOf(baseline);
  std::vector<ComparedLayer> layers;
  for (const LayerPair& pair : pairs) {
    ComparedLayer layer{pair.baseline->step, pair.other->step,
                        DriftBetween(pair.baseline->tensor, pair.actual).relative_error,
                        DriftBetween(pair.ideal, pair.actual).relative_error};
    if (layer.own_error > 0) {
      // An error that makes the run fail, as by an index out of range, is the worst kind.
      layer.output_error =
          OutputErrorOf(pair, baseline, probes).value_or(std::numeric_limits<double>::infinity());
    }
    layers.push_back(std::move(layer));
  }
  std::ranges::stable_sort(layers, std::greater(), [](const ComparedLayer& layer) {
    return std::pair(layer.output_error, layer.own_error);
  });
  return layers;
}

}  // namespace

absl::StatusOr<ModelComparison> CompareModels(const ProfiledModel& first,
                                              const ProfiledModel& second,
                                              std::optional<double> tolerance) {
  STROP_ASSIGN_OR_RETURN(const Recording of_first, first.record.NamingFile(Recording::Of(first)));
  STROP_ASSIGN_OR_RETURN(const Recording of_second,
                         second.record.NamingFile(Recording::Of(second)));
  const bool swaps = of_first.run.is_quantized && !of_second.run.is_quantized;
  const ProfiledModel& baseline = swaps ? second : first;
  const ProfiledModel& other = swaps ? first : second;
  const Recording& of_baseline = swaps ? of_second : of_first;
  const Recording& of_other = swaps ? of_first : of_second;

  ModelComparison comparison{baseline.record.path, other.record.path};
  STROP_ASSIGN_OR_RETURN(comparison.layers,
                         baseline.record.NamingFile(RankLayers(of_baseline, of_other)));
  const auto is_float = [](const RecordedValue& value) { return IsFloat(value.tensor.type()); };
  comparison.unmatched_count = static_cast<int>(
      std::ranges::count_if(of_baseline.values, is_float) - std::ssize(comparison.layers));
  for (size_t i = 0; i < of_baseline.outputs.size(); ++i) {
    const OutputDrift& drift = comparison.outputs.emplace_back(
        CompareOutput(of_baseline.outputs[i], OutputPortsOf(baseline)[i], other, of_other.outputs));
    comparison.agrees &= !tolerance || (drift.is_compared && drift.relative_error <= *tolerance);
  }
  return comparison;
}

}  // namespace strop
