#include <optional>

#include "absl/strings/str_format.h"

#include "apps/cli/diagnosis_files.h"
#include "apps/cli/inputs/samples.h"
#include "apps/cli/progress.h"
#include "apps/cli/rewrites.h"
#include "apps/cli/tune.h"
#include "apps/common/commands.h"
#include "apps/common/inputs/inputs.h"
#include "apps/common/open_model.h"
#include "schema/os/path.h"

namespace strop::cli {
namespace {

bool AsksForPlans(const Arguments& arguments) {
  return arguments.tuning.tune || !arguments.tuning.targets.empty();
}

// The output must differ from the model and the kernel list, and an existing kernel list must be
// valid.
void CheckConversionFiles(const Arguments& arguments) {
  if (IsSameFile(arguments.model.path, arguments.output)) {
    Refuse(Printable(arguments.output), ": the output would replace the model itself");
  }
  DiagnosisFilesOf(arguments);
  const std::string& list = arguments.kernel_list;
  if (list.empty()) return;
  if (IsSamePlace(list, arguments.output)) {
    Refuse(Printable(list), ": the kernel list and the output must be different files");
  }
  OrThrow(tools::CheckKernelList(list));
}

// Returns the report.
std::string ConvertAsAsked(const Model& model, const Arguments& arguments) {
  const CompressionArguments& compression = arguments.compression;
  const bool quantizes = !compression.quantize.empty();
  // Nothing else looks at --signature.
  const bool needs_inputs =
      AsksForPlans(arguments) || (compression.weights == "int4" && !quantizes);
  Session session =
      quantizes || needs_inputs ? OpenSession(model, arguments.model) : Session(model);
  ConvertOptions options;
  std::optional<SampleFolder> samples;
  if (quantizes) {
    SampleFolder& folder = samples.emplace(compression.calibration_folder, session, arguments);
    options.SetQuantize(
        compression.quantize, folder.size(),
        [&folder](size_t sample, Session& target) { folder.FeedSample(sample, target); });
  }
  for (const std::string& node : compression.keep_float) options.KeepFloat(node);
  if (!compression.weights.empty()) options.SetWeights(compression.weights);
  if (arguments.tuning.tune) {
    options.SetTune(arguments.model.tuning_cache.value_or(""), arguments.tuning.budget_seconds);
  }
  for (const std::string& target : arguments.tuning.targets) options.AddTarget(target);
  std::optional<Inputs> inputs;
  if (needs_inputs) inputs.emplace(session, arguments, Inputs::Missing::kMakeUp).FeedTo(session);
  return session.Convert(arguments.output, options, ProgressPrinter());
}

// Profiles the model as it was written, on made-up inputs. The advisor does better with the source,
// which is the same model unless it was compressed or has plans.
void ReportOnConversion(const Model& source, const Json& report, const Arguments& arguments) {
  std::optional<Model> written;
  if (report["plan_count"].AsInteger() > 0 || !arguments.compression.quantize.empty() ||
      !arguments.compression.weights.empty()) {
    ModelArguments reopening = arguments.model;
    reopening.path = arguments.output;
    reopening.shapes.clear();
    reopening.dump_folder.clear();
    written = OpenModel(reopening);
  }
  Session session = OpenSession(written ? *written : source, arguments.model);
  Inputs inputs(session, arguments, Inputs::Missing::kMakeUp);
  inputs.FeedTo(session);
  const std::vector<std::string> notes = OrThrow(
      tools::WriteConversionReport(*session.get(), *source.get(), arguments.diagnosis.report));
  for (const std::string& note : notes) Note(note);
}

std::string AsPercent(const Json& share) {
  return absl::StrFormat("%.2f%%", 100 * share.AsNumber());
}

std::string MovedOutputsToText(const Json& outputs) {
  std::string text;
  for (const Json& output : outputs.Items()) {
    if (!output["compared"].AsBool()) {
      absl::StrAppend(&text, "output ", Quoted(output["name"].AsText()),
                      " changed its shape, so it was not compared\n");
      continue;
    }
    const std::string whole = AsPercent(output["relative_error"]);
    absl::StrAppendFormat(&text, "output %s moved by %s, and no element by more than %.3g",
                          Quoted(output["name"].AsText()), whole,
                          output["largest_change"].AsNumber());
    if (const std::string worst = AsPercent(output["worst_part_error"]); worst != whole) {
      absl::StrAppend(&text, "; its worst part moved by ", worst);
    }
    if (const int64_t reshaped = output["reshaped_samples"].AsInteger(); reshaped > 0) {
      absl::StrAppend(&text, "; it changed shape for ", Counted(reshaped, "sample"));
    }
    text += "\n";
  }
  return text;
}

std::string QuantizerToText(const Json& quantizer) {
  std::string text = absl::StrCat("quantizer: ", quantizer["quantized_products"].AsInteger(),
                                  " of ", quantizer["products"].AsInteger(),
                                  " convolutions and matrix products are int8, calibrated on ",
                                  Counted(quantizer["samples"].AsInteger(), "sample"), "\n");
  for (const Json& kept : quantizer["kept_in_float"].Items()) {
    absl::StrAppend(&text, "  kept ", Quoted(kept["node"].AsText()), " in float: it would move ",
                    Quoted(kept["output"].AsText()), " by ", AsPercent(kept["error"]), "\n");
  }
  return text + MovedOutputsToText(quantizer["outputs"]);
}

std::string ConversionToText(const Json& report, const Model& model, const Arguments& arguments) {
  std::string text = RewritesToText(report["optimizer"], model);
  if (const std::string& type = arguments.compression.weights; !type.empty()) {
    absl::StrAppend(&text, "weights: ", Counted(report["shrunk_weights"].AsInteger(), "tensor"),
                    " stored as ", type, "\n");
  }
  if (!report["moved_outputs"].is_null()) text += MovedOutputsToText(report["moved_outputs"]);
  if (!report["quantizer"].is_null()) text += QuantizerToText(report["quantizer"]);
  if (!report["tuning"].is_null()) text += TuningToText(report["tuning"]);
  if (AsksForPlans(arguments)) {
    absl::StrAppend(&text, "stored ", Counted(report["plan_count"].AsInteger(), "plan"), "\n");
  }
  return absl::StrCat(text, "wrote ", Printable(arguments.output), " (",
                      FormatBytes(report["bytes"].AsInteger()), ")\n");
}

}  // namespace

void ConvertCommand(const Arguments& arguments) {
  CheckConversionFiles(arguments);
  const Model model = OpenModelUntuned(arguments.model);
  const Json report = Json::Parse(ConvertAsAsked(model, arguments));
  for (const std::string& output : tools::RuinedOutputs(report)) {
    Note(absl::StrCat("output ", Quoted(output), " moved far; check the model's accuracy",
                      arguments.compression.quantize.empty()
                          ? ""
                          : ", and that the samples and --mean and --std suit it. --keep-float "
                            "spares a node"));
  }
  if (!arguments.kernel_list.empty()) {
    Concerning(absl::StrCat(arguments.output, " is written, but not its kernel list"), [&] {
      OrThrow(tools::AddToKernelList(arguments.kernel_list, arguments.output,
                                     *OptionsOf(arguments.model).get()));
    });
  }
  if (!arguments.diagnosis.report.empty()) {
    Concerning(absl::StrCat(arguments.output, " is written, but not its report"),
               [&] { ReportOnConversion(model, report, arguments); });
  }
  PrintResults(arguments.model.json ? report.ToText() : ConversionToText(report, model, arguments));
}

}  // namespace strop::cli
