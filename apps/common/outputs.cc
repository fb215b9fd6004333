#include "apps/common/outputs.h"

#include <algorithm>
#include <cmath>
#include <limits>
#include <locale>
#include <numeric>

#include "absl/strings/str_format.h"
#include "absl/strings/str_join.h"

#include "apps/common/console.h"
#include "schema/formats/common/file_kind.h"
#include "schema/formats/common/labels.h"
#include "schema/os/file.h"

namespace strop::cli {
namespace {

constexpr int kDefaultTop = 5;
constexpr int64_t kMostValuesShown = 10;

// An output's elements as real numbers.
class RealValues {
 public:
  RealValues(const Tensor& tensor, const PortInfo::Scaling& scaling)
      : reader_(tensor.type(), tensor.data()), scaling_(scaling) {
    if (scaling.axis >= 0 && scaling.axis < std::ssize(tensor.dims())) {
      stride_ = DenseStrides(tensor.dims())[scaling.axis];
    }
  }

  double operator[](int64_t index) const {
    if (scaling_.scales.empty()) return reader_[index];
    const size_t pair = index / stride_ % scaling_.scales.size();
    return scaling_.scales[pair] *
           (reader_[index] - static_cast<double>(scaling_.zero_points[pair]));
  }

 private:
  ElementReader<double> reader_;
  PortInfo::Scaling scaling_;
  int64_t stride_ = 1;
};

void Summarize(const RealValues& values, OutputReport& report) {
  const int64_t count = ElementCount(report.tensor.dims());
  report.min = report.max = std::numeric_limits<double>::quiet_NaN();
  double sum = 0;
  for (int64_t i = 0; i < count; ++i) {
    const double value = values[i];
    if (count <= kMostValuesShown) report.values.push_back(value);
    report.min = std::fmin(report.min, value);
    report.max = std::fmax(report.max, value);
    if (std::isnan(value)) {
      ++report.nan_count;
    } else {
      sum += value;
    }
  }
  const int64_t numbers = count - report.nan_count;
  report.mean = numbers > 0 ? sum / static_cast<double>(numbers) : report.min;
}

// The number of scores if the output is one list of them, else 0.
int64_t ClassCount(const Tensor& tensor) {
  const int64_t count = ElementCount(tensor.dims());
  return std::ranges::find(tensor.dims(), count) != tensor.dims().end() ? count : 0;
}

// One label per class, or none if they cannot be matched. Lists for one data set differ in whether
// they begin with a background class.
std::vector<std::string> AlignLabels(std::vector<std::string> labels, const OutputReport& output,
                                     const std::string& origin) {
  const int64_t classes = ClassCount(output.tensor);
  const int64_t surplus = std::ssize(labels) - classes;
  if (surplus == 0) return labels;
  if (classes <= 1 || labels.empty() || std::abs(surplus) > 1) return {};
  const std::string counts =
      absl::StrCat(origin, " has ", Counted(std::ssize(labels), "label"), " but output ",
                   Quoted(output.name), " has ", classes, " classes, so ");
  if (surplus > 0) {
    Note(absl::StrCat(counts, "the first label, ", Quoted(labels.front()),
                      ", is taken for a background class that the model lacks, and skipped"));
    labels.erase(labels.begin());
  } else {
    Note(absl::StrCat(counts, "class 0 is taken for the background, and ", Quoted(labels.front()),
                      " for class 1"));
    labels.insert(labels.begin(), "(background)");
  }
  return labels;
}

void RankClasses(const RealValues& scores, const std::vector<std::string>& labels, int64_t top,
                 OutputReport& report) {
  std::vector<int64_t> order(ClassCount(report.tensor));
  std::iota(order.begin(), order.end(), 0);
  std::erase_if(order, [&](int64_t index) { return std::isnan(scores[index]); });
  std::ranges::stable_sort(order, [&](int64_t a, int64_t b) { return scores[a] > scores[b]; });
  order.resize(std::min<int64_t>(top, std::ssize(order)));
  for (const int64_t index : order) {
    report.top.push_back(
        {index, labels.empty() ? std::nullopt : std::optional(labels[index]), scores[index]});
  }
}

bool IsUtf8(const std::string& text) {
  const auto& decoder =
      std::use_facet<std::codecvt<char32_t, char8_t, std::mbstate_t>>(std::locale::classic());
  const auto* const start = reinterpret_cast<const char8_t*>(text.data());
  std::mbstate_t state{};
  return decoder.length(state, start, start + text.size(), text.size()) == std::ssize(text);
}

}  // namespace

LabelFile ReadLabelFile(const std::string& path) {
  const Bytes file = OrThrow(MapFile(path));
  if (file.view().find('\0') != absl::string_view::npos) {
    const std::string kind = WhatFileSeemsToBe(file.view());
    Refuse(Printable(path), ": labels must be UTF-8 text, and this file is not",
           kind.empty() ? ": it is UTF-16, or not text" : kind);
  }
  OrThrow(WithContext(CheckNotFailedDownload(file.view()), Printable(path)));
  std::vector<std::string> labels = ParseLabels(file.view());
  if (labels.empty()) Refuse(Printable(path), ": the file holds no labels");
  if (const auto other = std::ranges::find_if_not(labels, IsUtf8); other != labels.end()) {
    Note(absl::StrCat(Printable(path), ": line ", other - labels.begin() + 1,
                      " is not UTF-8, so some letters will look wrong; save the file as UTF-8"));
  }
  return {path, std::move(labels)};
}

std::vector<OutputReport> ReportOutputs(const Session& session,
                                        const std::optional<LabelFile>& label_file, int top) {
  const SignatureInfo signature = session.signature();
  std::vector<OutputReport> reports;
  for (size_t i = 0; i < signature.output_count(); ++i) {
    const View<const int64_t> dims = session.output_shape(i);
    const View<const std::byte> bytes = session.output<std::byte>(i);
    reports.push_back({signature.output(i).name(),
                       {static_cast<DataType>(signature.output(i).type()),
                        {dims.data(), dims.size()},
                        Bytes::Borrow(bytes.data(), bytes.size())}});
  }
  const auto fits_file = [&](const OutputReport& report) {
    return ClassCount(report.tensor) == std::ssize(label_file->labels);
  };
  const bool has_exact_fit = label_file && std::ranges::any_of(reports, fits_file);

  bool labelled = false;
  for (size_t i = 0; i < reports.size(); ++i) {
    OutputReport& report = reports[i];
    const RealValues values(report.tensor, signature.output(i).quantization());
    Summarize(values, report);
    std::vector<std::string> labels;
    if (!label_file) {
      labels = AlignLabels(signature.output(i).labels(), report, "the model");
    } else if (!has_exact_fit || fits_file(report)) {
      labels = AlignLabels(label_file->labels, report, Printable(label_file->path));
    }
    labelled |= !labels.empty();
    if (top > 0 || !labels.empty())
      RankClasses(values, labels, top > 0 ? top : kDefaultTop, report);
  }
  if (label_file && !labelled) {
    Note(absl::StrCat(Printable(label_file->path), " is not used: it has ",
                      Counted(std::ssize(label_file->labels), "label"),
                      ", and no output is one list of that many scores"));
  }
  return reports;
}

std::string OutputReport::ToText() const {
  std::string text = absl::StrCat("output ", Quoted(name), ": ", NameOf(tensor.type()), " ",
                                  ToString(tensor.dims()),
                                  nan_count > 0 ? ", with " + Counted(nan_count, "NaN") : "", "\n");
  if (!top.empty()) {
    TextTable rows;
    for (const Class& each : top) {
      const std::string index = absl::StrCat("class ", each.index);
      rows.push_back({absl::StrFormat("%.4g", each.score),
                      each.label ? absl::StrCat(Printable(*each.label), " (", index, ")") : index});
    }
    text += FormatTable(rows);
  } else if (!values.empty()) {
    absl::StrAppend(&text, "  ", absl::StrJoin(values, " "), "\n");
  } else if (ElementCount(tensor.dims()) > 0) {
    absl::StrAppend(&text, "  min ", min, ", max ", max, ", mean ", mean, "\n");
  }
  return text;
}

Json OutputReport::ToJson() const {
  Json json = Json::Object({{"name", name},
                            {"type", std::string(NameOf(tensor.type()))},
                            {"shape", Json::ArrayOf(tensor.dims())},
                            {"min", min},
                            {"max", max},
                            {"mean", mean},
                            {"nan_count", nan_count}});
  if (top.empty()) return json;
  Json classes = Json::Array();
  for (const Class& each : top) {
    classes.Append(Json::Object({{"index", each.index},
                                 {"label", each.label ? Json(*each.label) : Json()},
                                 {"score", each.score}}));
  }
  json.Set("top", classes);
  return json;
}

}  // namespace strop::cli
