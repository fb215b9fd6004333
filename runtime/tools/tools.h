// What Strop's own programs need beyond strop.h. It is not installed, and promises nothing. Every
// function takes public handles and returns plain data, so no program sees a graph or a plan.
#pragma once

#include <map>
#include <optional>
#include <string>
#include <vector>

#include "runtime/json/json.h"
#include "schema/support/status.h"
#include "schema/tensor/tensor.h"
#include "schema/tensor/tensor_type.h"
#include "strop/strop.h"

namespace strop::tools {

strop_status CodeOf(const absl::Status& status);

// ---- Options -----------------------------------------------------------------------------------

// What the options accept, for help texts and for checking flags before a model is loaded.
int MostThreads();
std::vector<std::string> BackendNames();
std::vector<std::string> PrecisionNames();
std::vector<std::string> LayoutNames();
std::vector<std::string> InstructionSetNames();
absl::Status CheckChoice(const char* value, const std::vector<std::string>& choices);

absl::Status SetLayout(strop_options& options, const std::string& name);
// Keeps the file's bytes for the model's life. Diagnosis loads them again with other settings, and
// conversion copies their plans for other CPUs.
void KeepFile(strop_options& options);

// Makes loading write each graph as text: FOLDER/00_input.txt, FOLDER/01_PASS.txt and so on.
class GraphDumper {
 public:
  // The folder must exist, and this must outlive any loading with the options.
  GraphDumper(std::string folder, strop_options& options);
  GraphDumper(const GraphDumper&) = delete;
  GraphDumper& operator=(const GraphDumper&) = delete;

  // Writes the graphs if the optimizer did not run, and returns the first failure to write.
  absl::Status Finish(const strop_model& model);

 private:
  void Write(absl::string_view pass, const std::string& text);

  std::string folder_;
  int count_ = 0;
  absl::Status status_;
};

// ---- Models and sessions -----------------------------------------------------------------------

// By this load, or by the one that wrote its .strop file.
bool IsOptimized(const strop_model& model);
// How many weight tensors have been packed so far.
int PackCount(const strop_model& model);
// The threads that the session's plan uses: 1 for a model too small to gain from more.
absl::StatusOr<int> PlannedThreads(strop_session& session);

// ---- Inputs ------------------------------------------------------------------------------------

// A dynamic dimension, as strop_port_shape writes it.
inline constexpr int64_t kDynamicDim = -1;

struct PortFacts {
  const strop_port* handle = nullptr;
  std::string name;
  TensorType type;
  // The sizes that the file suggests for a dynamic input. Only FactsOfInput sets them.
  std::optional<Dims> suggested_shape;
};
PortFacts FactsOf(const strop_port& port);
PortFacts FactsOfInput(const strop_session& session, size_t input);

// For an input that has no file, the likeliest first. Empty if not even the rank is known.
std::vector<Dims> GuessShapes(const PortFacts& input);
// Fills an input whose shape is set, and says with what.
absl::StatusOr<absl::string_view> MakeUpData(strop_session& session, size_t input);

// The width's axis follows it. Nothing unless the shape is plainly one picture.
std::optional<size_t> PictureHeightAxis(DimSpan shape);
// Each list has 1 or 3 numbers, or none for a mean of 0 or a deviation of 1. With neither list, the
// default rule holds.
absl::Status SetNormalization(strop_frame_options& options, const std::vector<float>& mean,
                              const std::vector<float>& deviation);

// What strop_session_set_frame does for one input.
struct FrameFacts {
  enum class Rule : uint8_t { kFromOptions, kFromModel, kUnitRange, kBytes };

  int64_t channels = 0;
  int64_t height = 0;
  int64_t width = 0;
  bool channels_last = false;
  Rule rule = Rule::kFromOptions;
  std::vector<float> mean;
  std::vector<float> deviation;
  bool quantizes = false;
};
absl::StatusOr<FrameFacts> DescribeFrameInput(const strop_port& input, DimSpan shape,
                                              const strop_frame_options& options);

// ==== The rest is only in the full library ======================================================

int MostProfiledRuns();
std::vector<std::string> PassNames();
std::vector<std::string> TargetNames();

// ---- Converting --------------------------------------------------------------------------------

// The outputs that quantizing has moved so far that they are hardly the same ones.
std::vector<std::string> RuinedOutputs(const Json& conversion_report);

// Refuses a file that exists and is not a kernel list.
absl::Status CheckKernelList(const std::string& path);
// Adds what a .strop file needs when it is loaded with these options.
absl::Status AddToKernelList(const std::string& path, const std::string& model_path,
                             const strop_options& options);

// ---- Diagnosis: each needs a session whose inputs have data ------------------------------------

// Files to write as well. Each path may be empty.
struct DiagnosisFiles {
  std::string report;
  std::string trace;
  std::string dot;
};

struct Report {
  Json json;
  std::string text;
  // For the user, about what is missing from the files.
  std::vector<std::string> notes;
};

// As strop_session_profile.
absl::StatusOr<Report> Profile(const strop_session& session, int runs, const DiagnosisFiles& files);
// The advice that needs no measurements.
absl::StatusOr<Report> Advise(const strop_session& session, const DiagnosisFiles& files);
// Writes the web page for a session of a converted model, with the graph of `source` as the one
// before optimizing. Returns the notes.
absl::StatusOr<std::vector<std::string>> WriteConversionReport(const strop_session& converted,
                                                               const strop_model& source,
                                                               const std::string& path);

struct ComparisonReport {
  Json json;
  std::string text;
  // Expected tensors for which the run had no value.
  std::vector<std::string> unmatched;
};

// With a run of the same file under other options.
absl::StatusOr<ComparisonReport> CompareWithOptions(const strop_session& session,
                                                    const strop_options& baseline,
                                                    std::optional<double> tolerance);
// Each tensor is named "output_N", or as a value of the model is.
absl::StatusOr<ComparisonReport> CompareWithTensors(const strop_session& session,
                                                    const std::map<std::string, Tensor>& expected,
                                                    std::optional<double> tolerance);

// Whether a file that starts so is a model, of any format.
bool BeginsLikeModel(absl::string_view file);
// With another model, such as a quantized copy, which gets the inputs of `session` in its own
// types. Without a tolerance for the outputs' relative error, the two always agree.
absl::StatusOr<ComparisonReport> CompareWithModel(const strop_session& session,
                                                  strop_session& other,
                                                  std::optional<double> tolerance);

}  // namespace strop::tools
