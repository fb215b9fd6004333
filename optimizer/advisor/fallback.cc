// Advice on expensive nodes that fall back to slow kernels.
#include <algorithm>

#include "absl/strings/str_join.h"

#include "kernels/core/cost.h"
#include "kernels/core/parallel.h"
#include "kernels/registry.h"
#include "optimizer/advisor/checkers.h"
#include "optimizer/advisor/roofline.h"
#include "schema/graph/op_def.h"
#include "schema/ops/custom.h"

namespace strop {
namespace {

// The share of the roofline that a fast kernel usually reaches.
constexpr double kUsualEfficiency = 0.7;

bool IsFastBackend(Backend backend) {
  return backend == Backend::kOneDnn || backend == Backend::kSimd;
}

// The problem in a layout that the kernel supports, so that a refusal gives a reason other than the
// layout.
Problem InLayoutFor(const KernelDef& kernel, Problem problem) {
  const int64_t rank = problem.output().rank();
  const bool last = kernel.layouts.channels_last && rank >= 3;
  const Layout layout = last ? Layout::ChannelsLast(rank) : Layout();
  for (size_t i = 0; i < problem.inputs.size(); ++i) {
    if (problem.op->IsDataInput(i)) problem.inputs[i].layout = layout;
  }
  for (Operand& output : problem.outputs) output.layout = layout;
  return problem;
}

// Whether the kernels of faster back ends accept a step's problem, and why not.
struct FasterKernels {
  bool one_accepts = false;
  // By back end: the refusal of its first kernel, which is its most general.
  std::map<Backend, std::string> refusals;

  explicit FasterKernels(const Step& step) {
    for (const KernelDef& kernel : KernelsFor(step.problem.op->id)) {
      if (kernel.backend <= step.def->backend) continue;
      const absl::Status status =
          kernel.Estimate(InLayoutFor(kernel, step.problem), HostTarget()).status();
      one_accepts |= status.ok();
      refusals.try_emplace(kernel.backend, absl::StrCat(kernel.Name(), " declined because ",
                                                        Printable(status.message())));
    }
  }
};

// The node's time, less what a fast kernel would take.
double SecondsOverFastKernel(const Evidence& evidence, const PlannedNode& node) {
  const double fast =
      evidence.profile
          ? BoundOf(WorkOf(*node.step), evidence.profile->machine).seconds / kUsualEfficiency
          : UsualSeconds(node.step->problem, Backend::kSimd, HostTarget());
  return std::max(0.0, node.seconds - fast * node.calls);
}

bool EmulatesBFloat16(const Step& step) {
  return IsConvOrGemm(step) && step.problem.input().type == DataType::kBF16 &&
         (!HostHasBFloat16() || !IsFastBackend(step.def->backend));
}

absl::string_view WhyBFloat16IsEmulated() {
  if (HostTarget().Has(feature::kNeonBf16)) return "the simd back end does not run these nodes";
  if (HostTarget().Has(feature::kNeon)) return "the CPU feature BF16 is missing";
  return HostHasBFloat16() ? "oneDNN does not run these nodes"
                           : "the CPU feature AVX512_BF16 is missing";
}

// Whether the step runs on a slow reference kernel. Those that only copy are as fast as any, and
// are told apart by their lower estimates.
bool IsScalarReference(const Step& step) {
  return step.def->backend == Backend::kReference && !step.problem.Is(op::kCustom) &&
         step.def->Estimate(step.problem, HostTarget()).value_or(0) >=
             UsualSeconds(step.problem, Backend::kReference, HostTarget());
}

}  // namespace

Findings CheckFallbacks(const Evidence& evidence) {
  const ThreadScope threads(evidence.threads_used);
  const std::optional<Backend> preferred = evidence.settings.lowering.backend;
  FlaggedNodes emulated(evidence);
  FlaggedNodes passed_over(evidence);
  FlaggedNodes declined(evidence);
  FlaggedNodes unmatched(evidence);
  for (int node = 0; node < evidence.node_count(); ++node) {
    const Step& step = evidence.step(node);
    if (!step.has_work) continue;
    const double excess = SecondsOverFastKernel(evidence, evidence.nodes[node]);
    if (EmulatesBFloat16(step)) {
      emulated.Add(node, excess);
      continue;
    }
    if (IsFastBackend(step.def->backend)) continue;
    const FasterKernels faster(step);
    if (faster.one_accepts) {
      // Without a preference, the cost model found this kernel the better one.
      if (preferred && !IsFastBackend(*preferred)) passed_over.Add(node, excess);
    } else if (!faster.refusals.empty() && (IsScalarReference(step) || IsConvOrGemm(step))) {
      declined.Add(
          node, excess,
          absl::StrJoin(faster.refusals, ", and ",
                        [](std::string* text, const auto& entry) { *text += entry.second; }));
    } else if (IsScalarReference(step)) {
      unmatched.Add(node, excess, absl::StrCat("there is no other for ", step.problem.op->name()));
    }
  }

  Findings findings;
  const auto report = [&](Finding finding, const Settings* cure = nullptr) {
    if (!IsWorthSaying(evidence, finding.seconds)) return;
    if (cure != nullptr) finding.seconds = SavingOf(evidence, *cure);
    if (IsWorthSaying(evidence, finding.seconds)) findings.push_back(std::move(finding));
  };
  Settings in_float32 = evidence.settings;
  in_float32.precision = Precision::kF32;
  report(
      emulated.ToFinding(absl::StrCat("bf16 is emulated, because ", WhyBFloat16IsEmulated(), "."),
                         "Use --precision f32."),
      &in_float32);
  Settings unforced = evidence.settings;
  unforced.lowering.backend.reset();
  report(passed_over.ToFinding(
             absl::StrCat("Faster kernels would take these nodes, but the back end ",
                          NameOf(preferred.value_or(Backend::kReference)), " was asked for."),
             "Drop --backend."),
         &unforced);
  report(declined.ToFinding(
      absl::StrCat("Heavy nodes run on slow kernels. ", declined.Reasons(), ".")));
  report(unmatched.ToFinding(
      absl::StrCat("Heavy nodes run on the reference, which is written to be plain, not fast. ",
                   unmatched.Reasons(), ".")));
  return findings;
}

}  // namespace strop
