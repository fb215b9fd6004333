#include "runtime/report/comparison.h"

#include <algorithm>
#include <array>
#include <cmath>

#include "absl/strings/str_format.h"

#include "schema/support/text.h"

namespace strop {
namespace {

// In the order of Culprit::Kind.
constexpr std::array kCulpritKinds = {"rewrite", "kernel",    "plan",
                                      "merging", "precision", "baseline"};

std::string DescribeStepForPeople(const StepInfo& step) {
  return absl::StrCat(DescribeNode(step.name, step.op), " on ", step.kernel);
}

// `error` is the value's own or its whole one.
std::string DescribeDifference(const ComparedValue& value, double error, double tolerance) {
  const std::string place =
      value.step ? absl::StrCat(Quoted(value.name), ", from ", DescribeStepForPeople(*value.step))
                 : absl::StrCat("output ", Quoted(value.name));
  if (value.dims != value.expected_dims) {
    return absl::StrCat(place, ", is ", ToString(value.dims), ", not ",
                        ToString(value.expected_dims));
  }
  if (std::isinf(error)) return place + ", has a NaN or an infinity on one side only";
  if (error <= tolerance) {
    return absl::StrFormat("%s, is off by up to %g, and must be equal", place,
                           value.largest_difference);
  }
  return absl::StrFormat("%s, has an error of %.3g, past the tolerance of %g", place, error,
                         tolerance);
}

std::string DescribeCause(const Culprit& culprit) {
  switch (culprit.kind) {
    case Culprit::Kind::kRewrite:
      return absl::StrCat("The pass ", culprit.name, " makes the difference",
                          culprit.node.empty() ? "" : ", when it rewrites " + Quoted(culprit.node),
                          ". --disable-pass ", culprit.name, " avoids it.");
    case Culprit::Kind::kKernel:
      return absl::StrCat("The kernel ", culprit.name, " makes the difference, in ",
                          Quoted(culprit.node), ". Another --backend avoids it.");
    case Culprit::Kind::kPlan:
      return "The layouts or the arena make the difference: it stays when the reference computes "
             "every node of this plan. Another --layout may avoid it.";
    case Culprit::Kind::kMerging:
      return "A tile group, or a Concat or Split in place, makes the difference: it goes when each "
             "node runs on its own. Another --backend or --layout may avoid it.";
    case Culprit::Kind::kPrecision:
      return "Computing in 16 bits makes the difference. --precision f32 avoids it.";
    default:
      return "No rewrite or kernel makes the difference: the graph as it is in the file gives it "
             "too, on the reference. Look at the inputs, the other side, and how each side reads "
             "that operator.";
  }
}

std::string DescribeCulprit(const Culprit& culprit) {
  return absl::StrCat(
      culprit.is_in_other_run ? "It lies in the run that --against configures. " : "",
      DescribeCause(culprit),
      culprit.is_amplified ? " It starts as a small error, which later nodes amplify or add to."
                           : "");
}

std::string DescribeDisagreement(const Comparison& comparison) {
  const ComparedValue& first = comparison.values[*comparison.first_difference];
  std::string text =
      absl::StrCat("first difference: ",
                   first.own_error > comparison.tolerance
                       ? DescribeDifference(first, first.own_error, comparison.tolerance)
                       : DescribeDifference(first, first.error, comparison.output_tolerance),
                   "\n");
  if (comparison.worst_output && comparison.worst_output != comparison.first_difference) {
    const ComparedValue& worst = comparison.values[*comparison.worst_output];
    absl::StrAppend(&text, "worst output: ",
                    DescribeDifference(worst, worst.error, comparison.output_tolerance), "\n");
  }
  return absl::StrCat(text, "cause: ", DescribeCulprit(*comparison.culprit), "\n");
}

std::string DescribeAgreement(const Comparison& comparison, double output_error) {
  const bool reorders = output_error > comparison.output_tolerance;
  return absl::StrFormat(
      "agree: no node adds an error past %g, and %s within %g%s %.2g\n", comparison.tolerance,
      reorders ? "the boxes and scores before suppression are" : "the outputs are",
      comparison.output_tolerance,
      reorders ? "; detections that nearly tie trade places, so the outputs' error is" : ", at",
      output_error);
}

Json PlaceToJson(const std::optional<StepInfo>& step) {
  return Json::Object({{"node", step ? Json(step->name) : Json()},
                       {"op", step ? Json(step->op) : Json()},
                       {"kernel", step ? Json(step->kernel) : Json()}});
}

Json ComparedValueToJson(const ComparedValue& value) {
  Json json = PlaceToJson(value.step);
  json.Set("name", value.name);
  json.Set("shape", Json::ArrayOf(value.dims));
  json.Set("error", value.error);
  json.Set("own_error", value.own_error);
  json.Set("difference", value.largest_difference);
  return json;
}

}  // namespace

std::string ComparisonToText(const Comparison& comparison) {
  TextTable rows = {{"own error", "error", "difference", "op", "kernel", "shape", "value"}};
  double output_error = 0;
  for (const ComparedValue& value : comparison.values) {
    if (!value.step) output_error = std::max(output_error, value.error);
    rows.push_back({absl::StrFormat("%.2g%s", value.own_error,
                                    value.own_error > comparison.tolerance ? " !" : ""),
                    absl::StrFormat("%.2g", value.error),
                    absl::StrFormat("%.3g", value.largest_difference),
                    value.step ? value.step->op : "(output)", value.step ? value.step->kernel : "",
                    ToString(value.dims), Printable(value.name)});
  }
  std::string text = "values:\n" + FormatTable(rows);
  if (comparison.first_nan) {
    absl::StrAppend(&text, "first NaN: ", DescribeStepForPeople(*comparison.first_nan), "\n");
  }
  return text + (comparison.first_difference ? DescribeDisagreement(comparison)
                                             : DescribeAgreement(comparison, output_error));
}

Json ComparisonToJson(const Comparison& comparison) {
  Json values = Json::Array();
  for (const ComparedValue& value : comparison.values) values.Append(ComparedValueToJson(value));
  Json first;
  Json cause;
  if (const std::optional<Culprit>& culprit = comparison.culprit) {
    const auto unless_empty = [](const std::string& text) { return text.empty() ? Json() : text; };
    first = ComparedValueToJson(comparison.values[*comparison.first_difference]);
    cause = Json::Object({{"kind", kCulpritKinds[static_cast<size_t>(culprit->kind)]},
                          {"name", unless_empty(culprit->name)},
                          {"node", unless_empty(culprit->node)},
                          {"amplified", culprit->is_amplified},
                          {"in_other_run", culprit->is_in_other_run},
                          {"message", DescribeCulprit(*culprit)}});
  }
  return Json::Object(
      {{"tolerance", comparison.tolerance},
       {"output_tolerance", comparison.output_tolerance},
       {"values", values},
       {"agree", !comparison.first_difference},
       {"first_difference", first},
       {"first_nan", comparison.first_nan ? PlaceToJson(comparison.first_nan) : Json()},
       {"cause", cause}});
}

}  // namespace strop
