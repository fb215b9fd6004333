#include "runtime/diagnosis/compare.h"

#include <algorithm>
#include <cmath>
#include <limits>

#include "absl/strings/ascii.h"

#include "runtime/diagnosis/watched_run.h"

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
// Another runtime may give nothing but the outputs.
constexpr Tolerances kWholeModelTolerances = {1e-2, 0.1, 0.25};
// A tensor that should hold nearly nothing has a large relative error from rounding alone.
constexpr double kSmallestRange = 1e-2;
constexpr double kByteRange = 255;
constexpr double kInfinite = std::numeric_limits<double>::infinity();

ComparedValue MeasureDifference(const Sighting& sighting, const Tensor& expected) {
  ComparedValue value{sighting.name, std::nullopt, sighting.tensor.dims(), expected.dims()};
  if (sighting.step != nullptr) value.step = DescribeStep(*sighting.step);
  if (value.dims != value.expected_dims) {
    value.error = value.largest_difference = kInfinite;
    return value;
  }
  const bool is_byte = IsInteger(expected.type()) && SizeOf(expected.type()) == 1;
  double range = is_byte ? kByteRange : kSmallestRange;
  const ElementReader<double> actuals = sighting.tensor.Read<double>();
  const ElementReader<double> wanteds = expected.Read<double>();
  for (int64_t i = 0, count = expected.count(); i < count; ++i) {
    const double actual = actuals[i];
    const double wanted = wanteds[i];
    if (std::isfinite(wanted)) range = std::max(range, std::abs(wanted));
    if (actual == wanted || (std::isnan(actual) && std::isnan(wanted))) continue;
    const double difference = std::abs(actual - wanted);
    value.largest_difference =
        std::isnan(difference) ? kInfinite : std::max(value.largest_difference, difference);
  }
  value.error = value.largest_difference / range;
  return value;
}

// Turns rewrites and kernels on, a part at a time, until the difference appears.
class Bisector {
 public:
  Bisector(const Subject& subject, const Expectations& expected, double tolerance)
      : subject_(subject), expected_(expected), tolerance_(tolerance) {}

  // `whole` is the run with everything on, which differs.
  Culprit FindCulprit(const RunRecord& whole) {
    Experiment on_reference{subject_.settings};
    on_reference.settings.lowering = {.backend = Backend::kReference};
    return Differs(on_reference) ? BlameGraph(on_reference, whole) : BlameKernels(whole);
  }

 private:
  Culprit BlameGraph(Experiment experiment, const RunRecord& whole) {
    const auto differs_with = [&](int64_t rewrites) {
      experiment.rewrites = static_cast<int>(rewrites);
      return Differs(experiment);
    };
    if (whole.rewrites.empty() || differs_with(0)) {
      if (!whole.has_short_floats) return {Culprit::Kind::kBaseline};
      experiment.settings.precision = Precision::kF32;
      return {differs_with(0) ? Culprit::Kind::kBaseline : Culprit::Kind::kPrecision};
    }
    const RewriteRecord& rewrite =
        whole.rewrites[FewestThatDiffer(std::ssize(whole.rewrites), differs_with) - 1];
    return {Culprit::Kind::kRewrite, rewrite.pass, rewrite.node};
  }

  Culprit BlameKernels(const RunRecord& whole) {
    const auto differs_with = [&](int64_t calls) {
      return Differs({.settings = subject_.settings, .kernel_calls = calls});
    };
    if (whole.kernel_calls == 0 || differs_with(0)) return {Culprit::Kind::kPlan};
    differs_with(FewestThatDiffer(whole.kernel_calls, differs_with));
    if (!last_own_kernel_) return {Culprit::Kind::kPlan};
    return {Culprit::Kind::kKernel, last_own_kernel_->kernel, last_own_kernel_->name};
  }

  // None does not differ, and `all` does.
  static int64_t FewestThatDiffer(int64_t all, absl::FunctionRef<bool(int64_t)> differs_with) {
    int64_t good = 0;
    int64_t bad = all;
    while (bad - good > 1) {
      const int64_t middle = good + (bad - good) / 2;
      (differs_with(middle) ? bad : good) = middle;
    }
    return bad;
  }

  // A run that fails differs too.
  bool Differs(Experiment experiment) {
    experiment.corrections = &expected_;
    bool differs = false;
    const auto run = RunWatched(subject_, experiment, [&](const Sighting& sighting) {
      const auto wanted = expected_.find(sighting.key);
      differs = wanted != expected_.end() &&
                MeasureDifference(sighting, wanted->second).error > tolerance_;
      return !differs;
    });
    last_own_kernel_ = run.ok() ? run->last_own_kernel : std::nullopt;
    return differs || !run.ok();
  }

  const Subject& subject_;
  const Expectations& expected_;
  double tolerance_;
  std::optional<StepInfo> last_own_kernel_;
};

// Fills in the values and the first NaN. `met` receives the expectations that have a value.
absl::StatusOr<RunRecord> MeasureErrors(const Subject& subject, const Expectations& expected,
                                        Comparison& comparison, std::map<ValueKey, size_t>& met) {
  const auto measure_whole = [&](const Sighting& sighting) {
    const auto wanted = expected.find(sighting.key);
    if (wanted == expected.end()) return true;
    met[sighting.key] = comparison.values.size();
    ComparedValue& value =
        comparison.values.emplace_back(MeasureDifference(sighting, wanted->second));
    value.own_error = value.error;
    return true;
  };
  STROP_ASSIGN_OR_RETURN(const RunRecord free_run,
                         RunWatched(subject, {subject.settings}, measure_whole));
  comparison.first_nan = free_run.first_nan;

  const auto measure_own = [&](const Sighting& sighting) {
    if (const auto place = met.find(sighting.key); place != met.end()) {
      comparison.values[place->second].own_error =
          MeasureDifference(sighting, expected.at(sighting.key)).error;
    }
    return true;
  };
  // Wrong expectations, such as indices out of range, may end it early.
  return RunWatched(subject, {.settings = subject.settings, .corrections = &expected}, measure_own)
      .value_or(free_run);
}

// The tolerance is set already.
void Judge(const Subject& subject, const Expectations& expected, const RunRecord& run,
           bool counts_whole_errors, Comparison& comparison) {
  const auto find_first = [&](double ComparedValue::*error) {
    for (size_t i = 0; i < comparison.values.size() && !comparison.first_difference; ++i) {
      if (comparison.values[i].*error > comparison.tolerance) comparison.first_difference = i;
    }
    return comparison.first_difference.has_value();
  };
  if (find_first(&ComparedValue::own_error)) {
    comparison.culprit = Bisector(subject, expected, comparison.tolerance).FindCulprit(run);
  } else if (counts_whole_errors && find_first(&ComparedValue::error)) {
    comparison.culprit = {Culprit::Kind::kRounding};
  }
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

absl::StatusOr<Comparison> CompareWithSettings(const Subject& subject, const Settings& baseline,
                                               std::optional<double> tolerance) {
  Expectations expected;
  const auto keep = [&](const Sighting& sighting) {
    expected[sighting.key] = sighting.tensor;
    return true;
  };
  STROP_ASSIGN_OR_RETURN(const RunRecord other, RunWatched(subject, {baseline}, keep));
  Comparison comparison;
  std::map<ValueKey, size_t> met;
  STROP_ASSIGN_OR_RETURN(const RunRecord run, MeasureErrors(subject, expected, comparison, met));
  comparison.tolerance =
      tolerance.value_or(std::max(kOneNodeTolerances.For(run), kOneNodeTolerances.For(other)));
  Judge(subject, expected, run, tolerance.has_value(), comparison);
  return comparison;
}

absl::StatusOr<Comparison> CompareWithTensors(const Subject& subject,
                                              const std::map<std::string, Tensor>& expected,
                                              std::optional<double> tolerance) {
  LoadOptions options = subject.LoadOptionsFor(subject.settings);
  options.optimize = false;
  STROP_ASSIGN_OR_RETURN(LoadedModel loaded, LoadBytes(subject.record.bytes, options));
  Signature& signature = loaded.definition.signatures[subject.signature];
  Lineage lineage;
  STROP_RETURN_IF_ERROR(lineage.Mark(signature.graph));

  Expectations expectations;
  std::map<std::string, std::optional<ValueKey>> keys;
  for (const auto& [name, tensor] : expected) {
    const auto& key = keys[name] = FindValue(signature, lineage, name, tensor);
    if (key) expectations[*key] = tensor;
  }
  Comparison comparison;
  std::map<ValueKey, size_t> met;
  STROP_ASSIGN_OR_RETURN(const RunRecord run,
                         MeasureErrors(subject, expectations, comparison, met));
  comparison.tolerance = tolerance.value_or(kWholeModelTolerances.For(run));
  Judge(subject, expectations, run, tolerance.has_value(), comparison);
  for (const auto& [name, key] : keys) {
    if (!key || !met.contains(*key)) comparison.unmatched.push_back(name);
  }
  return comparison;
}

}  // namespace strop
