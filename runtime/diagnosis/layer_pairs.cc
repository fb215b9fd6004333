#include "runtime/diagnosis/layer_pairs.h"

#include <algorithm>
#include <limits>

#include "runtime/diagnosis/port_pairs.h"
#include "runtime/diagnosis/value_fit.h"
#include "schema/ops/quantized/quantized.h"

namespace strop {
namespace {

// Different layers of one network seldom match better than this.
constexpr double kLargestMismatch = 0.7;
// One mismatch is clearly less than another at this share of it.
constexpr double kClearlyLess = 0.9;

std::optional<int> ZeroPointOf(const Step& step) {
  const Params& params = step.problem.params;
  const bool saturates = params.Find<Requantization>() != nullptr ||
                         params.Find<QuantizedPair>() != nullptr ||
                         params.Find<QuantizedAverage>() != nullptr ||
                         params.Find<QuantizedSoftmaxParams>() != nullptr;
  return saturates ? std::optional(FinalSaturation(params).zero_point) : std::nullopt;
}

bool SharesSourceNode(const StepInfo& a, const StepInfo& b) {
  return std::ranges::any_of(a.sources, [&](const std::string& source) {
    return !source.empty() && std::ranges::count(b.sources, source) > 0;
  });
}

// A value of the other model, in an order of axes that gives it the wanted shape.
struct Counterpart {
  const RecordedValue* value = nullptr;
  Dims move;
};

class LayerPairer {
 public:
  LayerPairer(const Recording& baseline, const Recording& other)
      : baseline_(baseline), other_(other) {}

  // `ideal` is the value as computed from the other model's earlier results.
  std::optional<LayerPair> Pair(const RecordedValue& value, const Tensor& ideal) {
    const Tensor sample = SampleOf(ideal);
    std::vector<Counterpart> candidates;
    for (const RecordedValue& candidate : other_.values) {
      if (taken_.contains(&candidate)) continue;
      for (const Dims& move : WaysToArrange(candidate.tensor.dims(), ideal.dims())) {
        candidates.push_back({&candidate, move});
      }
    }
    std::optional<Counterpart> found = Nearest(sample, candidates, /*forgives_clipping=*/false);
    if (!found) found = Nearest(sample, candidates, /*forgives_clipping=*/true);
    if (!found) found = NearestNamesake(value.step, sample, candidates);
    if (!found || BelongsElsewhere(value, sample, *found)) return std::nullopt;
    const Counterpart& best = *found;
    taken_.insert(best.value);
    const Tensor stored = Transposed(best.value->tensor, best.move).Reshaped(ideal.dims());
    const ValueFit fit = FitValues(ideal, stored, best.value->zero_point);
    return LayerPair{&value, best.value, fit.Apply(stored), ValueFit().Apply(ideal)};
  }

 private:
  double MismatchOf(const Tensor& sample, const Counterpart& counterpart,
                    bool forgives_clipping = false) {
    const auto [entry, is_new] = samples_.try_emplace({counterpart.value, counterpart.move});
    if (is_new) entry->second = SampleOf(Transposed(counterpart.value->tensor, counterpart.move));
    return Mismatch(sample, entry->second, counterpart.value->zero_point, forgives_clipping);
  }

  // Of a value and its dequantized copy it takes the first, which has the layer's name.
  std::optional<Counterpart> Nearest(const Tensor& sample, absl::Span<const Counterpart> candidates,
                                     bool forgives_clipping) {
    std::optional<Counterpart> nearest;
    double limit = kLargestMismatch;
    for (const Counterpart& candidate : candidates) {
      const double mismatch = MismatchOf(sample, candidate, forgives_clipping);
      if (mismatch >= limit) continue;
      nearest = candidate;
      limit = kClearlyLess * mismatch;
    }
    return nearest;
  }

  // A layer that quantizing ruined resembles nothing, and only its name can tell.
  std::optional<Counterpart> NearestNamesake(const StepInfo& step, const Tensor& sample,
                                             absl::Span<const Counterpart> candidates) {
    std::optional<Counterpart> nearest;
    double least = std::numeric_limits<double>::max();
    for (const Counterpart& candidate : candidates) {
      if (!SharesSourceNode(step, candidate.value->step)) continue;
      const double mismatch = MismatchOf(sample, candidate);
      if (mismatch > least) continue;
      nearest = candidate;
      least = mismatch;
    }
    return nearest;
  }

  // A value that the other model fuses away still resembles the sum or the activation after it, and
  // the residual before it. The plain runs tell whose the counterpart is, unless they have drifted
  // far further apart than this pair is.
  bool BelongsElsewhere(const RecordedValue& value, const Tensor& ideal_sample,
                        const Counterpart& counterpart) {
    const double limit = std::min(kClearlyLess * MismatchOf(SampleOf(value.tensor), counterpart),
                                  2 * MismatchOf(ideal_sample, counterpart));
    const auto is_nearer = [&](const Tensor& rival) {
      return MismatchOf(SampleOf(rival), counterpart) < limit;
    };
    for (const Tensor& input : baseline_.inputs) {
      for (const Dims& move : WaysToArrange(input.dims(), value.tensor.dims())) {
        if (is_nearer(Transposed(input, move))) return true;
      }
    }
    return std::ranges::any_of(baseline_.values, [&](const RecordedValue& rival) {
      return rival.tensor.dims() == value.tensor.dims() && is_nearer(rival.tensor);
    });
  }

  const Recording& baseline_;
  const Recording& other_;
  std::set<const RecordedValue*> taken_;
  std::map<std::pair<const RecordedValue*, Dims>, Tensor> samples_;
};

}  // namespace

absl::StatusOr<Recording> Recording::Of(const ProfiledModel& profiled) {
  const Experiment experiment{.settings = profiled.settings, .seeds_noise = true};
  Recording recording;
  recording.inputs = profiled.BorrowedInputs();
  STROP_ASSIGN_OR_RETURN(recording.model, InstrumentedModel::Load(profiled, experiment));
  const auto keep = [&](const ObservedValue& observed) {
    const DataType type = observed.tensor.type();
    if (observed.step == nullptr) {
      recording.outputs.push_back(observed.tensor);
    } else if (observed.step->has_work && (IsFloat(type) || kQuantizedTypes.Contains(type))) {
      recording.values.push_back({observed.key, DescribeStep(*observed.step), observed.tensor,
                                  ZeroPointOf(*observed.step)});
    }
    return true;
  };
  STROP_ASSIGN_OR_RETURN(recording.run, recording.model.Run(experiment, keep));
  return recording;
}

absl::StatusOr<std::vector<LayerPair>> PairLayers(const Recording& baseline,
                                                  const Recording& other) {
  std::map<ValueKey, const RecordedValue*> floats;
  for (const RecordedValue& value : baseline.values) {
    if (IsFloat(value.tensor.type())) floats[value.key] = &value;
  }
  LayerPairer pairer(baseline, other);
  std::vector<LayerPair> pairs;
  Expectations corrections;
  const auto pair = [&](const ObservedValue& observed) {
    const auto value = floats.find(observed.key);
    // Sizes that depend on data may have changed.
    if (value == floats.end() || value->second->tensor.dims() != observed.tensor.dims())
      return true;
    if (std::optional<LayerPair> found = pairer.Pair(*value->second, observed.tensor)) {
      corrections[observed.key] = found->actual;
      pairs.push_back(*std::move(found));
    }
    return true;
  };
  STROP_RETURN_IF_ERROR(baseline.model.Run({.corrections = &corrections}, pair).status());
  return pairs;
}

}  // namespace strop
