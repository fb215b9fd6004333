#include "runtime/diagnosis/compare.h"

#include <algorithm>
#include <cmath>
#include <limits>

#include "absl/strings/ascii.h"

#include "runtime/diagnosis/bisector.h"
#include "runtime/diagnosis/instrumented_run.h"

namespace strop {
namespace {

// By what the model computes in. Each is a few times what correct runs of published models show.
struct Tolerances {
  double float32;
  double short_floats;
  double quantized;

  double For(const RunRecord& run) const {
    return std::max(
        {float32, run.has_short_floats ? short_floats : 0, run.is_quantized ? quantized : 0});
  }
};
constexpr Tolerances kOneNodeTolerances = {1e-3, 0.04, 0.02};
// For outputs, and for another runtime, which may give nothing else.
constexpr Tolerances kWholeModelTolerances = {1e-2, 0.1, 0.25};
// A tensor that should hold nearly nothing has a large relative error from rounding alone.
constexpr double kSmallestRange = 1e-2;
constexpr double kByteRange = 255;
constexpr double kInfinite = std::numeric_limits<double>::infinity();

ComparedValue MeasureDifference(const ObservedValue& observed, const Tensor& expected) {
  ComparedValue value{observed.name, std::nullopt, observed.tensor.dims(), expected.dims()};
  value.is_exact = observed.is_exact;
  if (observed.step != nullptr) value.step = DescribeStep(*observed.step);
  if (value.dims != value.expected_dims) {
    value.error = value.largest_difference = kInfinite;
    return value;
  }
  const bool is_byte = IsInteger(expected.type()) && SizeOf(expected.type()) == 1;
  double range = is_byte ? kByteRange : kSmallestRange;
  const bool are_integers = IsInteger(expected.type()) && IsInteger(observed.tensor.type());
  const ElementReader<double> actuals = observed.tensor.Read<double>();
  const ElementReader<double> wanteds = expected.Read<double>();
  for (int64_t i = 0, count = expected.count(); i < count; ++i) {
    const double actual = actuals[i];
    const double wanted = wanteds[i];
    if (std::isfinite(wanted)) range = std::max(range, std::abs(wanted));
    // Large integers can differ and still be the same double.
    if (are_integers && actual == wanted &&
        observed.tensor.Read<int64_t>()[i] != expected.Read<int64_t>()[i]) {
      value.largest_difference = std::max(value.largest_difference, 1.0);
    }
    if (actual == wanted || (std::isnan(actual) && std::isnan(wanted))) continue;
    const double difference = std::abs(actual - wanted);
    value.largest_difference =
        std::isnan(difference) ? kInfinite : std::max(value.largest_difference, difference);
  }
  value.error = value.largest_difference / range;
  return value;
}

// Compares the profiled model's run with expected values, and finds what is to blame.
class Comparer {
 public:
  Comparer(const ProfiledModel& profiled, const Expectations& expected)
      : profiled_(profiled), expected_(expected) {}

  // Fills in the values and the first NaN.
  absl::Status MeasureErrors() {
    const auto measure = [&](const ObservedValue& observed) {
      const auto wanted = expected_.find(observed.key);
      if (wanted == expected_.end()) return true;
      places_[observed.key] = keys_.size();
      keys_.push_back(observed.key);
      comparison_.values.push_back(MeasureDifference(observed, wanted->second));
      return true;
    };
    STROP_ASSIGN_OR_RETURN(run_, RunInstrumented(profiled_, {profiled_.settings}, measure));
    comparison_.first_nan = run_.first_nan;
    const std::vector<double> own_errors = ErrorsAfter(expected_);
    for (size_t i = 0; i < keys_.size(); ++i) comparison_.values[i].own_error = own_errors[i];
    return absl::OkStatus();
  }

  const RunRecord& run() const { return run_; }
  bool HasMet(const ValueKey& key) const { return places_.contains(key); }

  // The defaults are for a value's own error and for an output's whole error.
  absl::StatusOr<Comparison> Judge(std::optional<double> given, double own_default,
                                   double output_default) {
    comparison_.tolerance = given.value_or(own_default);
    comparison_.output_tolerance = given.value_or(output_default);
    is_tolerance_given_ = given.has_value();
    const Expectations candidates = DetectionCandidates();
    const std::vector<double> errors = ErrorsAfter(candidates);

    std::optional<size_t> first_own;
    std::optional<size_t> first_whole;
    std::optional<size_t> first_judged;
    std::optional<size_t>& worst = comparison_.worst_output;
    for (size_t i = 0; i < errors.size(); ++i) {
      const ComparedValue& value = comparison_.values[i];
      if (!first_own && value.own_error > comparison_.tolerance) first_own = i;
      if (errors[i] <= WholeTolerance(i)) continue;
      if (!first_whole) first_whole = i;
      if (!first_judged && (given || candidates.contains(keys_[i]))) first_judged = i;
      if (!value.step && (!worst || errors[i] > errors[*worst])) worst = i;
    }
    if (first_own) {
      comparison_.first_difference = first_own;
      comparison_.culprit = Blame(expected_, std::nullopt, comparison_.tolerance);
    } else if (const std::optional<size_t> target = worst ? worst : first_judged) {
      comparison_.first_difference = first_whole;
      // Going by most of the error passes over kernels that merely tip it past the tolerance.
      const double most = std::min(errors[*target] / 2, std::numeric_limits<double>::max());
      comparison_.culprit =
          Blame(candidates, keys_[*target], std::max(WholeTolerance(*target), most));
      comparison_.culprit->is_amplified =
          comparison_.values[*target].own_error <= WholeTolerance(*target);
    } else {
      STROP_RETURN_IF_ERROR(JudgeMergedSteps());
    }
    return comparison_;
  }

 private:
  // Merged steps hide their values, so the other runs go without them.
  absl::Status JudgeMergedSteps() {
    const auto judge = [&](const ObservedValue& output) {
      if (!HasMet(output.key)) return true;
      const size_t place = places_.at(output.key);
      ComparedValue merged = MeasureDifference(output, expected_.at(output.key));
      ComparedValue& separate = comparison_.values[place];
      // Reordered detections are past the tolerance either way.
      const double limit = WholeTolerance(place);
      if (merged.error <= limit || separate.error > limit) return true;
      separate = std::move(merged);
      comparison_.first_difference = comparison_.worst_output = place;
      comparison_.culprit = {Culprit::Kind::kMerging};
      return false;
    };
    return RunInstrumented(profiled_, {.settings = profiled_.settings, .merges_steps = true}, judge)
        .status();
  }

  // By value, in a run where each of `corrections` is replaced once it has been measured.
  std::vector<double> ErrorsAfter(const Expectations& corrections) const {
    std::vector<double> errors;
    errors.reserve(keys_.size());
    for (const ComparedValue& value : comparison_.values) errors.push_back(value.error);
    if (corrections.empty()) return errors;
    const auto measure = [&](const ObservedValue& observed) {
      if (const auto place = places_.find(observed.key); place != places_.end()) {
        errors[place->second] = MeasureDifference(observed, expected_.at(observed.key)).error;
      }
      return true;
    };
    // Wrong expectations, such as indices out of range, may end it early.
    RunInstrumented(profiled_, {.settings = profiled_.settings, .corrections = &corrections},
                    measure)
        .IgnoreError();
    return errors;
  }

  double WholeTolerance(size_t place) const {
    const bool must_be_equal = comparison_.values[place].is_exact && !is_tolerance_given_;
    return must_be_equal ? 0 : comparison_.output_tolerance;
  }

  // Coarse scores are full of ties, so one step of rounding reorders the detections of two correct
  // runs. Those runs are judged on the candidates, and on what becomes of the same candidates.
  Expectations DetectionCandidates() const {
    Expectations candidates;
    if (is_tolerance_given_ || !(run_.is_quantized || run_.has_short_floats)) return candidates;
    for (const ValueKey& key : run_.detection_candidates) {
      if (HasMet(key)) candidates[key] = expected_.at(key);
    }
    return candidates;
  }

  // What first puts the error of `target`, or of any value, past the limit.
  Culprit Blame(const Expectations& corrections, std::optional<ValueKey> target,
                double limit) const {
    return FindCulprit(profiled_, run_, corrections, [&](const ObservedValue& observed) {
      const auto wanted = expected_.find(target.value_or(observed.key));
      return wanted != expected_.end() && wanted->first == observed.key &&
             MeasureDifference(observed, wanted->second).error > limit;
    });
  }

  const ProfiledModel& profiled_;
  const Expectations& expected_;
  RunRecord run_;
  Comparison comparison_;
  // Of comparison_.values, and the reverse.
  std::vector<ValueKey> keys_;
  std::map<ValueKey, size_t> places_;
  bool is_tolerance_given_ = false;
};

// Looks for the culprit in the profiled model's run alone.
absl::StatusOr<Comparison> CompareOneWay(const ProfiledModel& profiled, const Settings& baseline,
                                         std::optional<double> tolerance) {
  Expectations expected;
  const auto keep = [&](const ObservedValue& observed) {
    expected[observed.key] = observed.tensor;
    return true;
  };
  STROP_ASSIGN_OR_RETURN(const RunRecord other, RunInstrumented(profiled, {baseline}, keep));
  Comparer comparer(profiled, expected);
  STROP_RETURN_IF_ERROR(comparer.MeasureErrors());
  const auto looser = [&](const Tolerances& tolerances) {
    return std::max(tolerances.For(comparer.run()), tolerances.For(other));
  };
  return comparer.Judge(tolerance, looser(kOneNodeTolerances), looser(kWholeModelTolerances));
}

std::string LooseName(std::string name) {
  std::ranges::replace_if(
      name, [](unsigned char c) { return absl::ascii_isascii(c) && !absl::ascii_isalnum(c); }, '_');
  return name;
}

// An importer's steps on the way to a value may bear its name too, so the last that fits is taken.
std::optional<ValueKey> FindValue(const Signature& signature, const Lineage& lineage,
                                  const std::string& name, const Tensor& tensor) {
  const std::string loose = LooseName(name);
  for (int i = 0; i < std::ssize(signature.outputs()); ++i) {
    if (name == absl::StrCat("output_", i) || loose == LooseName(signature.outputs()[i].name)) {
      return ValueKey(true, i);
    }
  }
  std::optional<ValueKey> found;
  // Whether the name is exact, and whether the type is.
  std::pair<bool, bool> best_fit;
  for (int i = 0; i < std::ssize(lineage.sources()); ++i) {
    const Lineage::Source& source = lineage.sources()[i];
    if (source.name.size() != name.size() || LooseName(source.name) != loose) continue;
    const std::pair fit(source.name == name, source.type.element == tensor.type());
    if (fit < best_fit) continue;
    best_fit = fit;
    found = {false, i};
  }
  return found;
}

}  // namespace

absl::StatusOr<Comparison> CompareWithSettings(const ProfiledModel& profiled,
                                               const Settings& baseline,
                                               std::optional<double> tolerance) {
  STROP_ASSIGN_OR_RETURN(Comparison comparison, CompareOneWay(profiled, baseline, tolerance));
  if (!comparison.culprit || comparison.culprit->kind != Culprit::Kind::kBaseline)
    return comparison;
  // The other run differs from the plain model on the reference, so it holds the culprit.
  ProfiledModel other = profiled;
  other.settings = baseline;
  const absl::StatusOr<Comparison> reverse = CompareOneWay(other, profiled.settings, tolerance);
  if (reverse.ok() && reverse->culprit && reverse->culprit->kind != Culprit::Kind::kBaseline) {
    comparison.culprit = reverse->culprit;
    comparison.culprit->is_in_other_run = true;
  }
  return comparison;
}

absl::StatusOr<Comparison> CompareWithTensors(const ProfiledModel& profiled,
                                              const std::map<std::string, Tensor>& expected,
                                              std::optional<double> tolerance) {
  LoadOptions options = profiled.LoadOptionsFor(profiled.settings);
  options.optimize = false;
  STROP_ASSIGN_OR_RETURN(LoadedModel loaded, LoadBytes(profiled.record.bytes, options));
  Signature& signature = loaded.definition.signatures[profiled.signature];
  Lineage lineage;
  STROP_RETURN_IF_ERROR(lineage.Mark(signature.graph));

  Expectations expectations;
  std::map<std::string, std::optional<ValueKey>> keys;
  for (const auto& [name, tensor] : expected) {
    const auto& key = keys[name] = FindValue(signature, lineage, name, tensor);
    if (key) expectations[*key] = tensor;
  }
  Comparer comparer(profiled, expectations);
  STROP_RETURN_IF_ERROR(comparer.MeasureErrors());
  const double usual = kWholeModelTolerances.For(comparer.run());
  STROP_ASSIGN_OR_RETURN(Comparison comparison, comparer.Judge(tolerance, usual, usual));
  for (const auto& [name, key] : keys) {
    if (!key || !comparer.HasMet(*key)) comparison.unmatched.push_back(name);
  }
  return comparison;
}

}  // namespace strop
