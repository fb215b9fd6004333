// The commands, and what the command line says to them. They fail by throwing strop::Error.
#pragma once

#include <map>
#include <optional>
#include <string>
#include <vector>

#include "schema/tensor/dims.h"
#include "strop/strop.h"

namespace strop::cli {

struct ModelArguments {
  std::string path;
  bool json = false;
  int threads = 0;
  std::string backend = "auto";
  std::string precision = "auto";
  std::string layout = "auto";
  bool no_optimize = false;
  std::vector<std::string> disabled_passes;
  std::map<std::string, Dims> shapes;
  std::string max_isa;
  std::string signature;
  std::string dump_folder;
  // 0 for the library's defaults.
  int memory_limit_mb = 0;
  double time_limit_seconds = 0;
  bool map_file = false;
  bool verify_weights = false;
  // Nothing for the default, empty for none.
  std::optional<std::string> tuning_cache;
};

struct InputArguments {
  // In the model's order, leaving out the inputs that are named.
  std::vector<std::string> files;
  // NAME=FILE.
  std::vector<std::string> named_files;
  strop_fit fit = STROP_FIT_STRETCH;
  bool bgr = false;
  std::vector<float> mean;
  std::vector<float> deviation;
  // 0 keeps each file's own.
  int sample_rate = 0;
};

// Each text is empty unless given.
struct CompressionArguments {
  std::string quantize;
  std::string calibration_folder;
  std::vector<std::string> keep_float;
  std::string weights;
};

// Each path is empty unless given.
struct DiagnosisArguments {
  bool advise = false;
  std::string report;
  std::string trace;
  std::string dot;
  // For `compare`. Only the flags that configure a run are set in the baseline.
  ModelArguments baseline = {.backend = "reference", .no_optimize = true};
  std::string expected_folder;
  std::string second_model;
  std::optional<double> tolerance;
};

struct TuningArguments {
  double budget_seconds = 60;
  // For `convert`.
  bool tune = false;
  std::vector<std::string> targets;
};

struct ExecArguments {
  std::vector<std::string> command;
  bool verbose = false;
};

struct Arguments {
  ModelArguments model;
  InputArguments inputs;
  CompressionArguments compression;
  DiagnosisArguments diagnosis;
  TuningArguments tuning;
  ExecArguments exec;
  // The folder for `run`, the file for `convert`.
  std::string output;
  std::string labels;
  std::string kernel_list;
  // Both are 0 unless given.
  int top = 0;
  int runs = 0;
  // Negative unless given.
  int warm_up_runs = -1;
};

void RunCommand(const Arguments& arguments);
void ConvertCommand(const Arguments& arguments);
void InspectCommand(const Arguments& arguments);
void BenchCommand(const Arguments& arguments);
void ProfileCommand(const Arguments& arguments);
// Returns the exit status.
int CompareCommand(const Arguments& arguments);
void TuneCommand(const Arguments& arguments);

}  // namespace strop::cli
