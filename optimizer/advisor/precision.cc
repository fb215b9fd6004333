// Advice on precision: what bf16, f16 and int8 gain on this CPU, and how far they move the outputs.
#include <algorithm>
#include <cmath>

#include "absl/strings/str_format.h"

#include "optimizer/advisor/checkers.h"

namespace strop {
namespace {

// Accuracy is not worth trading for less.
constexpr double kLeastSpeedup = 1.1;

// The convolutions and GEMMs that a narrower type would take.
FlaggedNodes ProductsWiderThan(const Evidence& evidence, DataType type) {
  FlaggedNodes products(evidence);
  for (int node = 0; node < evidence.node_count(); ++node) {
    const Step& step = evidence.step(node);
    if (!step.has_work || !IsConvOrGemm(step) || ComputesOnIntegers(step)) continue;
    const DataType now = step.problem.input().type;
    if (IsFloat(now) && SizeOf(now) > SizeOf(type))
      products.Add(node, evidence.nodes[node].seconds);
  }
  return products;
}

std::string Percent(double share) {
  return share < 0.1 ? absl::StrFormat("%.2g%%", 100 * share)
                     : absl::StrFormat("%.0f%%", 100 * share);
}

// Null if no output could be compared.
const OutputDrift* MostMoved(absl::Span<const OutputDrift> outputs) {
  const OutputDrift* most = nullptr;
  for (const OutputDrift& output : outputs) {
    if (!output.is_compared) continue;
    if (most == nullptr || output.relative_error > most->relative_error) most = &output;
  }
  return most;
}

std::string DescribeMovement(absl::Span<const OutputDrift> outputs) {
  std::string text;
  if (const OutputDrift* most = MostMoved(outputs)) {
    text = absl::StrCat(" Output ", Quoted(most->name));
    if (!std::isfinite(most->relative_error)) return text + " became NaN, infinite or not zero.";
    absl::StrAppendFormat(&text, " moved %sby %s, and no element by more than %.3g",
                          outputs.size() > 1 ? "most, " : "", Percent(most->relative_error),
                          most->largest_change);
    const OutputDrift& part =
        *std::ranges::max_element(outputs, {}, &OutputDrift::worst_part_error);
    if (part.worst_part_error > 2 * most->relative_error) {
      absl::StrAppend(&text, "; the worst part of ", &part == most ? "it" : Quoted(part.name),
                      " moved by ", Percent(part.worst_part_error));
    }
    text += ".";
  }
  for (const OutputDrift& output : outputs) {
    if (output.is_compared) continue;
    return absl::StrCat(text, " Output ", Quoted(output.name), " changed its shape.");
  }
  return text;
}

std::string HowToUse(DataType type) {
  if (IsFloat(type)) {
    return absl::StrCat("If that is accurate enough, use --precision ", NarrowTypeName(type), ".");
  }
  return "Run `strop convert --quantize int8 --calibrate DIR` with typical inputs, and check the "
         "result's accuracy.";
}

void TryNarrowType(const Evidence& evidence, DataType type, Findings& findings) {
  const Measurements& profile = *evidence.profile;
  const FlaggedNodes products = ProductsWiderThan(evidence, type);
  // No trial, unless halving those nodes' time would matter.
  if (!IsWorthSaying(evidence, products.seconds() / 2)) return;
  std::optional<PrecisionTrial> trial = profile.try_type(type);
  if (!trial || trial->speedup < kLeastSpeedup) return;
  const double seconds = profile.run_seconds * (1 - 1 / trial->speedup);
  if (!IsWorthSaying(evidence, seconds)) return;

  std::string reason =
      absl::StrFormat("In %s%s the model ran %.2f times as fast.%s", NarrowTypeName(type),
                      IsFloat(type) ? "" : ", calibrated on these inputs alone,", trial->speedup,
                      DescribeMovement(trial->outputs));
  if (trial->is_partly_checked) {
    reason += " The trial had no time to test every layer, so converting may keep more in float.";
  }
  const OutputDrift* most = MostMoved(trial->outputs);
  const bool is_ruined = most != nullptr && most->relative_error > kRuinousDrift;
  if (is_ruined) reason += " That is too far to advise it, unless these inputs are not typical.";
  Finding finding = products.ToFinding(std::move(reason), is_ruined ? "" : HowToUse(type));
  finding.seconds = seconds;
  finding.trial = std::move(trial);
  findings.push_back(std::move(finding));
}

}  // namespace

// Needs a profile: the gain depends on the layers' shapes, and the error on the weights and inputs.
Findings CheckPrecision(const Evidence& evidence) {
  Findings findings;
  if (!evidence.profile) return findings;
  for (const DataType type : evidence.profile->narrow_types) {
    if (IsFloat(type) || !evidence.IsQuantized()) TryNarrowType(evidence, type, findings);
  }
  return findings;
}

}  // namespace strop
