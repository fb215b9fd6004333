#include "runtime/diagnosis/bisector.h"

namespace strop {
namespace {

class Bisector {
 public:
  Bisector(const ProfiledModel& profiled, const Expectations& corrections,
           absl::FunctionRef<bool(const ObservedValue&)> is_wrong)
      : profiled_(profiled), corrections_(corrections), is_wrong_(is_wrong) {}

  Culprit Blame(const RunRecord& whole) {
    Experiment on_reference{profiled_.settings};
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
      return Differs({.settings = profiled_.settings, .kernel_calls = calls});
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
    experiment.corrections = &corrections_;
    bool differs = false;
    const auto run = RunInstrumented(profiled_, experiment, [&](const ObservedValue& observed) {
      differs = is_wrong_(observed);
      return !differs;
    });
    last_own_kernel_ = run.ok() ? run->last_own_kernel : std::nullopt;
    return differs || !run.ok();
  }

  const ProfiledModel& profiled_;
  const Expectations& corrections_;
  absl::FunctionRef<bool(const ObservedValue&)> is_wrong_;
  std::optional<StepInfo> last_own_kernel_;
};

}  // namespace

Culprit FindCulprit(const ProfiledModel& profiled, const RunRecord& whole,
                    const Expectations& corrections,
                    absl::FunctionRef<bool(const ObservedValue&)> is_wrong) {
  return Bisector(profiled, corrections, is_wrong).Blame(whole);
}

}  // namespace strop
