// Reads the command line, and turns the outcome into an exit status.
#include <cmath>
#include <sstream>

#include "CLI/CLI.hpp"
#include "absl/strings/str_join.h"

#include "apps/cli/compare.h"
#include "apps/cli/exec.h"
#include "apps/common/commands.h"
#include "apps/common/console.h"
#include "apps/common/shape_flag.h"
#include "runtime/tools/tools.h"
#include "schema/os/environment.h"
#include "strop/strop.hpp"

namespace strop::cli {
namespace {

constexpr int kLowestSampleRate = 1000;
constexpr int kHighestSampleRate = 768000;
constexpr int kMostRuns = 10'000'000;
constexpr size_t kHelpColumn = 28;

// CLI11 would otherwise show its checks beside the value's name.
CLI::Validator Unlisted(CLI::Validator check) { return check.description(""); }

CLI::Option* AddChoice(CLI::App& command, const std::string& flag, std::string& target,
                       const std::vector<std::string>& choices, const std::string& help) {
  return command.add_option(flag, target, absl::StrCat(help, ": ", absl::StrJoin(choices, ", ")))
      ->type_name("NAME")
      ->check(Unlisted(CLI::IsMember(choices)));
}

// The first choice is the default.
template <typename Value>
CLI::Option* AddNamedValue(CLI::App& command, const std::string& flag, Value& target,
                           const std::vector<std::pair<std::string, Value>>& choices,
                           const std::string& help) {
  std::vector<std::string> names;
  names.reserve(choices.size());
  for (const auto& choice : choices) names.push_back(choice.first);
  const auto choose = [&target, choices](const std::string& name) {
    for (const auto& choice : choices) {
      if (choice.first == name) target = choice.second;
    }
  };
  return command
      .add_option_function<std::string>(flag, choose,
                                        absl::StrCat(help, ": ", absl::StrJoin(names, ", ")))
      ->type_name("NAME")
      ->check(Unlisted(CLI::IsMember(names)));
}

CLI::Option* AddCount(CLI::App& command, const std::string& flag, int& target, int least, int most,
                      const std::string& help) {
  return command.add_option(flag, target, help)
      ->type_name("N")
      ->check(Unlisted(CLI::Range(least, most)));
}

CLI::Option* AddSeconds(CLI::App& command, const std::string& flag, double& target,
                        const std::string& help) {
  const auto check = [](const std::string& text) {
    double seconds = 0;
    const bool valid = absl::SimpleAtod(text, &seconds) && seconds > 0 && std::isfinite(seconds);
    return valid ? "" : text + " is not a positive number of seconds";
  };
  return command.add_option(flag, target, help)->type_name("SECONDS")->check(check);
}

// The flags in which the two runs of `compare` may differ.
void AddConfigurationOptions(CLI::App& command, ModelArguments& model) {
  command.option_defaults()->group("Optimizer");
  command.add_flag("--no-optimize", model.no_optimize, "Keep the graph as it is in the file");
  command
      .add_option("--disable-pass", model.disabled_passes,
                  "Skip a pass (repeatable): " + absl::StrJoin(tools::PassNames(), ", "))
      ->type_name("NAME")
      ->allow_extra_args(false)
      ->check(Unlisted(CLI::IsMember(tools::PassNames())));

  command.option_defaults()->group("Execution");
  AddCount(command, "--threads", model.threads, 0, tools::MostThreads(),
           "Threads to use; the default, 0, is one for each fast core");
  AddChoice(command, "--backend", model.backend, tools::BackendNames(), "Kernels to prefer");
  AddChoice(command, "--precision", model.precision, tools::PrecisionNames(),
            "Type of float convolutions and matrix products");
  AddChoice(command, "--layout", model.layout, tools::LayoutNames(), "Layout to prefer");
}

CLI::App& AddCommand(CLI::App& app, const std::string& name, const std::string& help,
                     ModelArguments& model) {
  CLI::App& command = *app.add_subcommand(name, help);
  command.add_option("MODEL", model.path, "A .tflite, .onnx or .strop file")
      ->type_name("")
      ->required();
  command.add_flag("--json", model.json, "Print the results as JSON");

  AddConfigurationOptions(command, model);
  command.option_defaults()->group("Optimizer");
  command
      .add_option_function<std::vector<std::string>>(
          "--shape",
          [&model](const std::vector<std::string>& texts) {
            for (const std::string& text : texts) {
              const auto shape = ParseShapeFlag(text);
              if (!shape.ok())
                throw CLI::ValidationError("--shape", std::string(shape.status().message()));
              model.shapes[shape->first] = shape->second;
            }
          },
          "Fix the shape of a dynamic input, as in image=1x3x224x224 (repeatable)")
      ->type_name("NAME=SIZES")
      ->allow_extra_args(false);
  command
      .add_option("--dump-graphs", model.dump_folder,
                  "Write the graph as text, before the first pass and after each that changes it")
      ->type_name("DIR");

  command.option_defaults()->group("Execution");
  AddChoice(command, "--max-isa", model.max_isa, tools::InstructionSetNames(),
            "Highest instruction set");
  command
      .add_option_function<std::string>(
          "--tuning-cache", [&model](const std::string& path) { model.tuning_cache = path; },
          "Measured times that pick the kernels; the default is in the user's cache folder")
      ->type_name("FILE");
  AddCount(command, "--memory-limit", model.memory_limit_mb, 1, std::numeric_limits<int>::max(),
           "The most MiB for tensors; the default is all that the process may use");
  AddSeconds(command, "--time-limit", model.time_limit_seconds, "Stop a run that takes longer");
  command.add_flag("--map-file", model.map_file, "Map the model's file in place of reading it");
  command.add_flag("--verify-weights", model.verify_weights,
                   "Check a .strop file's weights even if it is mapped");
  command.option_defaults()->group("Options");
  return command;
}

// Which signature gets the inputs, and how pictures and sound are made to suit it.
void AddPreprocessingOptions(CLI::App& command, Arguments& arguments) {
  InputArguments& inputs = arguments.inputs;
  command.option_defaults()->group("Inputs");
  command
      .add_option("--signature", arguments.model.signature,
                  "Which of the model's signatures to call; the default is the first")
      ->type_name("NAME");
  AddNamedValue<strop_fit>(command, "--fit", inputs.fit,
                           {{"stretch", STROP_FIT_STRETCH},
                            {"crop", STROP_FIT_CROP},
                            {"letterbox", STROP_FIT_LETTERBOX}},
                           "How a picture is made to fit");
  command.add_flag("--bgr", inputs.bgr, "Give the model blue first, not red");
  const auto add_numbers = [&](const char* flag, std::vector<float>& target, const char* text) {
    command.add_option(flag, target, text)
        ->type_name("X[,Y,Z]")
        ->delimiter(',')
        ->allow_extra_args(false);
  };
  add_numbers("--mean", inputs.mean, "Subtract this from pixels, which run from 0 to 255");
  add_numbers("--std", inputs.deviation, "Then divide them by this");
  AddCount(command, "--sample-rate", inputs.sample_rate, kLowestSampleRate, kHighestSampleRate,
           "Resample sound to this rate, in hertz");
  command.option_defaults()->group("Options");
}

void AddInputOptions(CLI::App& command, Arguments& arguments, const std::string& help) {
  InputArguments& inputs = arguments.inputs;
  command.add_option("INPUT", inputs.files, help)->type_name("");
  command.add_option("--input", inputs.named_files, "Give an input by its name (repeatable)")
      ->type_name("NAME=FILE")
      ->allow_extra_args(false)
      ->check([](const std::string& text) {
        return text.find('=') != std::string::npos ? "" : text + " is not like NAME=FILE";
      })
      ->group("Inputs");
  AddPreprocessingOptions(command, arguments);
}

void AddCompressionOptions(CLI::App& command, Arguments& arguments) {
  CompressionArguments& compression = arguments.compression;
  command.option_defaults()->group("Quantization");
  CLI::Option* quantize = AddChoice(command, "--quantize", compression.quantize, {"int8"},
                                    "Compute on integers, with a scale per channel of weights");
  CLI::Option* calibrate =
      command
          .add_option("--calibrate", compression.calibration_folder,
                      "Typical inputs: .npy, picture or sound files, read as `run` reads them")
          ->type_name("DIR")
          ->needs(quantize);
  quantize->needs(calibrate)->excludes("--no-optimize");
  command
      .add_option("--keep-float", compression.keep_float, "Leave this node in float (repeatable)")
      ->type_name("NODE")
      ->allow_extra_args(false)
      ->needs(quantize);
  AddChoice(command, "--weights", compression.weights, {"f16", "int8", "int4"},
            "Store large float weights in fewer bits; int4 also computes on them as they are")
      ->excludes("--no-optimize");
  command.option_defaults()->group("Options");
}

CLI::Option* AddBudget(CLI::App& command, TuningArguments& tuning) {
  return AddSeconds(command, "--budget", tuning.budget_seconds,
                    "The most time to spend; the default is 60");
}

void AddPlanOptions(CLI::App& command, TuningArguments& tuning) {
  command.option_defaults()->group("Stored plans");
  CLI::Option* tune =
      command.add_flag("--tune", tuning.tune,
                       "Time the kernels, and store the plan and packed weights for this machine");
  AddBudget(command, tuning)->needs(tune);
  const std::vector<std::string> classes = tools::TargetNames();
  CLI::Option* target =
      command
          .add_option(
              "--target", tuning.targets,
              "Store the cost model's plan and packed weights for a class of CPU (repeatable): " +
                  absl::StrJoin(classes, ", "))
          ->type_name("CPU")
          ->allow_extra_args(false)
          ->check(Unlisted(CLI::IsMember(classes)));
  for (CLI::Option* option : {tune, target}) option->excludes("--backend")->excludes("--layout");
  command.option_defaults()->group("Options");
}

void CheckConvertInputs(const Arguments& arguments) {
  const InputArguments& inputs = arguments.inputs;
  if (arguments.tuning.tune || !arguments.tuning.targets.empty() ||
      (arguments.compression.weights == "int4" && arguments.compression.quantize.empty()) ||
      (inputs.files.empty() && inputs.named_files.empty()))
    return;
  throw CLI::ValidationError("INPUT",
                             "convert takes inputs only with --tune, --target or --weights int4");
}

void CheckNormalizationFlags(const InputArguments& inputs) {
  const absl::Status status =
      tools::SetNormalization(*FrameOptions().get(), inputs.mean, inputs.deviation);
  if (!status.ok()) throw CLI::ValidationError("--mean and --std", std::string(status.message()));
}

void AddReportOption(CLI::App& command, DiagnosisArguments& diagnosis) {
  command
      .add_option("--report", diagnosis.report,
                  "Write a web page with advice, times, memory, and the graph before and after")
      ->type_name("FILE.html");
}

void AddDotOption(CLI::App& command, DiagnosisArguments& diagnosis) {
  command.add_option("--dot", diagnosis.dot, "Write the nodes as they run, for Graphviz")
      ->type_name("FILE");
}

ModelArguments ParseBaseline(const std::string& flags) {
  ModelArguments baseline;
  CLI::App parser;
  parser.set_help_flag();
  AddConfigurationOptions(parser, baseline);
  try {
    parser.parse(flags);
  } catch (const CLI::ParseError& error) {
    throw CLI::ValidationError("--against", error.what());
  }
  return baseline;
}

void AddComparisonOptions(CLI::App& command, DiagnosisArguments& diagnosis) {
  CLI::Option* against =
      command
          .add_option_function<std::string>(
              "--against",
              [&diagnosis](const std::string& flags) { diagnosis.baseline = ParseBaseline(flags); },
              "The other run's flags; the default is '--no-optimize --backend reference'")
          ->type_name("FLAGS");
  command
      .add_option("--expected", diagnosis.expected_folder,
                  "Compare with a folder of output_N.npy and VALUE_NAME.npy files instead")
      ->type_name("DIR")
      ->excludes(against);
  command
      .add_option_function<double>(
          "--tolerance",
          [&diagnosis](double tolerance) {
            if (!(tolerance >= 0) || std::isinf(tolerance)) {
              throw CLI::ValidationError("--tolerance", "it must be a number, and not negative");
            }
            diagnosis.tolerance = tolerance;
          },
          "The largest error allowed, as a share of a tensor's range; the default suits the types")
      ->type_name("X");
}

// The first of the plain files may be a model. A pipe can be read only once, so it is an input.
void TakeSecondModel(const CLI::App& compare, Arguments& arguments) {
  std::vector<std::string>& files = arguments.inputs.files;
  if (files.empty() || !IsModelFile(files.front())) return;
  for (const char* flag : {"--against", "--expected"}) {
    if (compare.count(flag) > 0) throw CLI::ValidationError(flag, "it excludes a second model");
  }
  arguments.diagnosis.second_model = files.front();
  files.erase(files.begin());
}

// Returns the exit status.
using Command = int (*)(const Arguments&);

template <void (*kCommand)(const Arguments&)>
int SucceedUnlessThrown(const Arguments& arguments) {
  kCommand(arguments);
  return 0;
}

std::map<std::string, Command> DefineCommands(CLI::App& app, Arguments& arguments) {
  const std::string files = ".npy, PNG, JPEG, BMP or WAV files, in the model's order";

  CLI::App& run =
      AddCommand(app, "run", "Run a model, and print its top labels or a summary", arguments.model);
  AddInputOptions(run, arguments, files);
  run.add_option("--output-dir", arguments.output, "Write output_0.npy, output_1.npy, ... here")
      ->type_name("DIR");
  run.add_option("--labels", arguments.labels, "Class names, one a line, in place of the model's")
      ->type_name("FILE");
  AddCount(run, "--top", arguments.top, 1, std::numeric_limits<int>::max(),
           "How many classes to print; 5 if there are labels");

  CLI::App& convert = AddCommand(
      app, "convert", "Optimize a model into a .strop file, and say what changed", arguments.model);
  convert.add_option("-o,--output", arguments.output, "The .strop file to write")
      ->type_name("FILE")
      ->required();
  convert
      .add_option("--list-kernels", arguments.kernel_list,
                  "Add what the model needs to this list, from which a small library is built")
      ->type_name("FILE");
  AddReportOption(convert, arguments.diagnosis);
  AddInputOptions(convert, arguments, files + ", to plan for; missing ones are made up");
  AddPlanOptions(convert, arguments.tuning);
  AddCompressionOptions(convert, arguments);

  CLI::App& inspect =
      AddCommand(app, "inspect", "Show inputs, outputs, rewrites, and nodes as they will run",
                 arguments.model);
  AddInputOptions(inspect, arguments, files + ", to take free sizes from");
  inspect.add_flag("--advise", arguments.diagnosis.advise,
                   "Add the advice that needs no measurements");
  AddDotOption(inspect, arguments.diagnosis);

  CLI::App& bench =
      AddCommand(app, "bench", "Measure a model's speed, start-up and memory", arguments.model);
  AddInputOptions(bench, arguments, files + "; missing ones are made up");
  AddCount(bench, "--runs", arguments.runs, 1, kMostRuns,
           "Runs to time; the default is a second's worth, and at least 10");
  AddCount(bench, "--warm-up-runs", arguments.warm_up_runs, 0, kMostRuns,
           "Runs between the first and the timed ones; the default is 0.1 s of them");

  CLI::App& tune = AddCommand(
      app, "tune", "Time a model's kernels, and keep the results in a cache", arguments.model);
  AddInputOptions(tune, arguments, files + "; missing ones are made up");
  AddBudget(tune, arguments.tuning);
  tune.remove_option(tune.get_option("--backend"));
  tune.remove_option(tune.get_option("--layout"));

  CLI::App& profile = AddCommand(
      app, "profile", "Time each node, and say what would make the model faster", arguments.model);
  AddInputOptions(profile, arguments, files + "; missing ones are made up");
  AddCount(profile, "--runs", arguments.runs, 1, tools::MostProfiledRuns(),
           "Runs to time; the default is a second's worth, and at least 3");
  AddReportOption(profile, arguments.diagnosis);
  profile.add_option("--trace", arguments.diagnosis.trace, "Write a Chrome trace, for Perfetto")
      ->type_name("FILE");
  AddDotOption(profile, arguments.diagnosis);

  CLI::App& compare = AddCommand(
      app, "compare", "Find where two configurations part, or which layers quantizing hurt",
      arguments.model);
  AddInputOptions(
      compare, arguments,
      "A second model to compare with, if any; then " + files + "; missing ones are made up");
  AddComparisonOptions(compare, arguments.diagnosis);

  return {{run.get_name(), SucceedUnlessThrown<RunCommand>},
          {convert.get_name(), SucceedUnlessThrown<ConvertCommand>},
          {inspect.get_name(), SucceedUnlessThrown<InspectCommand>},
          {bench.get_name(), SucceedUnlessThrown<BenchCommand>},
          {profile.get_name(), SucceedUnlessThrown<ProfileCommand>},
          {compare.get_name(), CompareCommand},
          {tune.get_name(), SucceedUnlessThrown<TuneCommand>}};
}

void DefineExec(CLI::App& app, ExecArguments& arguments) {
  CLI::App& exec = *app.add_subcommand(
      "exec", "Run a program and its children with Strop in place of ONNX Runtime and LiteRT");
  exec.add_flag("--verbose", arguments.verbose, "Say which models go through Strop");
  exec.add_option("COMMAND", arguments.command, "After --, the program and its arguments")
      ->type_name("");
}

// The program's words are kept from CLI11, which would take some for flags or for lists.
void ParseExec(CLI::App& app, int argc, char** argv, ExecArguments& arguments) {
  const auto is_separator = [&](int i) { return i < argc && std::string_view(argv[i]) == "--"; };
  int own = 2;
  while (own < argc && argv[own][0] == '-' && !is_separator(own)) ++own;
  app.parse(own, argv);
  arguments.command.assign(argv + own + (is_separator(own) ? 1 : 0), argv + argc);
  if (arguments.command.empty()) throw CLI::RequiredError("A program to run");
}

int ParseAndExecute(int argc, char** argv) {
  CLI::App app("Strop runs and optimizes .tflite and .onnx models.", "strop");
  // On Windows, a path that begins with a slash would be taken for a flag.
  app.allow_windows_style_options(false);
  app.set_version_flag("--version", absl::StrCat("strop ", strop_version()));
  app.get_formatter()->column_width(kHelpColumn);
  app.require_subcommand(0, 1);
  Arguments arguments;
  // Defining the other commands would add milliseconds to every program that exec starts.
  const bool is_exec = argc > 1 && std::string_view(argv[1]) == "exec";
  std::map<std::string, Command> commands;
  if (!is_exec) commands = DefineCommands(app, arguments);
  DefineExec(app, arguments.exec);
  app.footer("`strop COMMAND --help` lists a command's options.");

  try {
    if (is_exec) {
      ParseExec(app, argc, argv, arguments.exec);
      return Exec(arguments.exec);
    }
    app.parse(argc, argv);
    if (app.got_subcommand("exec")) throw CLI::ValidationError("exec", "it must be the first word");
    if (app.get_subcommands().empty()) throw CLI::RequiredError("A command");
    CheckNormalizationFlags(arguments.inputs);
    if (app.got_subcommand("convert")) CheckConvertInputs(arguments);
    if (app.got_subcommand("compare")) TakeSecondModel(*app.get_subcommand("compare"), arguments);
  } catch (const CLI::Success& request) {
    std::ostringstream text;
    app.exit(request, text);
    PrintResults(text.str());
    return 0;
  } catch (const CLI::ParseError& error) {
    const std::vector<CLI::App*> chosen = app.get_subcommands();
    const std::string command = chosen.empty() ? "" : chosen[0]->get_name() + " ";
    return Complain(
        kExitWrongCall,
        absl::StrCat(Printable(error.what()), " (see `strop ", command, "--help`)").c_str());
  }
  return commands.at(app.get_subcommands()[0]->get_name())(arguments);
}

}  // namespace
}  // namespace strop::cli

int main(int argc, char** argv) {
  return strop::cli::ExitStatusOf([&] {
    const strop::ProgramArguments arguments = strop::ArgumentsOfMain(argc, argv);
    return strop::cli::ParseAndExecute(arguments.count, arguments.words);
  });
}
