// strop-run's command line. It uses getopt, as CLI11 would double the program's size.
#include <getopt.h>

#include <algorithm>
#include <functional>
#include <limits>

#include "absl/strings/match.h"
#include "absl/strings/numbers.h"

#include "apps/common/commands.h"
#include "apps/common/console.h"
#include "apps/common/shape_flag.h"
#include "runtime/tools/tools.h"
#include "schema/os/environment.h"

namespace strop::cli {
namespace {

constexpr int kMostRuns = 10'000'000;

enum class Task : uint8_t { kRun, kBench, kHelp, kVersion };

struct Call {
  Task task = Task::kRun;
  Arguments arguments;
};

using Setter = std::function<absl::Status(const char* value)>;

struct Flag {
  const char* name;
  // Empty for a switch.
  absl::string_view value;
  const char* help;
  Setter set;
};

template <typename Value>
Setter Assign(Value& target, Value value) {
  return [&target, value](const char* /*none*/) {
    target = value;
    return absl::OkStatus();
  };
}

Setter Text(std::string& target) {
  return [&target](const char* value) {
    target = value;
    return absl::OkStatus();
  };
}

Setter Choice(std::string& target, std::vector<std::string> choices) {
  return [&target, choices = std::move(choices)](const char* value) {
    target = value;
    return tools::CheckChoice(value, choices);
  };
}

Setter Count(int& target, int least, int most) {
  return [&target, least, most](const char* value) {
    if (absl::SimpleAtoi(value, &target) && target >= least && target <= most)
      return absl::OkStatus();
    return Invalid(Quoted(value), " is not a number from ", least, " to ", most);
  };
}

Setter Seconds(double& target) {
  return [&target](const char* value) {
    if (absl::SimpleAtod(value, &target) && target > 0) return absl::OkStatus();
    return Invalid(Quoted(value), " is not a positive number of seconds");
  };
}

std::vector<Flag> DefineFlags(Call& call) {
  Arguments& arguments = call.arguments;
  ModelArguments& model = arguments.model;
  const auto add_input = [&arguments](const char* pair) {
    if (!absl::StrContains(pair, '=')) return Invalid(Printable(pair), " is not like NAME=FILE");
    arguments.inputs.named_files.emplace_back(pair);
    return absl::OkStatus();
  };
  const auto add_shape = [&model](const char* text) {
    const auto shape = ParseShapeFlag(text);
    if (!shape.ok()) return Invalid(Printable(shape.status().message()));
    model.shapes[shape->first] = shape->second;
    return absl::OkStatus();
  };
  return {
      {"input", "NAME=FILE", "Give an input by its name (repeatable)", add_input},
      {"output-dir", "DIR", "Write output_0.npy, output_1.npy, ... here", Text(arguments.output)},
      {"labels", "FILE", "Class names, one a line, in place of the model's",
       Text(arguments.labels)},
      {"top", "N", "How many classes to print",
       Count(arguments.top, 1, std::numeric_limits<int>::max())},
      {"bench", "", "Measure speed, start-up and memory; missing inputs are made up",
       Assign(call.task, Task::kBench)},
      {"runs", "N", "Runs to time; the default is a second's worth",
       Count(arguments.runs, 1, kMostRuns)},
      {"warm-up-runs", "N", "Runs between the first and the timed ones; the default is 0.1 s",
       Count(arguments.warm_up_runs, 0, kMostRuns)},
      {"json", "", "Print the results as JSON", Assign(model.json, true)},
      {"signature", "NAME", "Which of the model's signatures to call", Text(model.signature)},
      {"shape", "NAME=SIZES", "Fix the shape of a dynamic input (repeatable)", add_shape},
      {"threads", "N", "Threads to use; the default, 0, is one for each fast core",
       Count(model.threads, 0, tools::MostThreads())},
      {"backend", "NAME", "Kernels to prefer", Choice(model.backend, tools::BackendNames())},
      {"precision", "NAME", "Type of float products",
       Choice(model.precision, tools::PrecisionNames())},
      {"layout", "NAME", "Layout to prefer", Choice(model.layout, tools::LayoutNames())},
      {"max-isa", "NAME", "Highest instruction set",
       Choice(model.max_isa, tools::InstructionSetNames())},
      {"memory-limit", "N", "The most MiB for tensors",
       Count(model.memory_limit_mb, 1, std::numeric_limits<int>::max())},
      {"time-limit", "SECONDS", "Stop a run that takes longer", Seconds(model.time_limit_seconds)},
      {"map-file", "", "Map the model's file in place of reading it", Assign(model.map_file, true)},
      {"verify-weights", "", "Check the weights even if the file is mapped",
       Assign(model.verify_weights, true)},
      {"no-optimize", "", "Changes nothing: strop-run never optimizes",
       Assign(model.no_optimize, true)},
      {"version", "", "Print the version", Assign(call.task, Task::kVersion)},
      {"help", "", "Print this", Assign(call.task, Task::kHelp)},
  };
}

std::string Usage(const std::vector<Flag>& flags) {
  TextTable rows;
  for (const Flag& flag : flags)
    rows.push_back({absl::StrCat("--", flag.name, " ", flag.value), flag.help});
  return "usage: strop-run MODEL.strop [INPUT.npy...] [OPTION...]\n\n" + FormatTable(rows);
}

absl::Status ReadWords(int argc, char** argv, const std::vector<Flag>& flags,
                       std::vector<std::string>& operands) {
  // The first of getopt's codes that stands for no letter.
  constexpr int kFirstFlag = 256;
  constexpr int kOperand = 1;
  std::vector<option> table;
  for (const Flag& flag : flags) {
    table.push_back({flag.name, flag.value.empty() ? no_argument : required_argument, nullptr,
                     kFirstFlag + static_cast<int>(table.size())});
  }
  table.emplace_back();
  while (true) {
    const char* word = argv[optind];
    // NOLINTNEXTLINE(concurrency-mt-unsafe): there are no threads yet.
    const int code = getopt_long(argc, argv, "-:h", table.data(), nullptr);
    if (code == -1) break;
    if (code == ':') return Invalid(Printable(word), " needs a value");
    if (code == '?') return Invalid(Printable(word), " is not an option");
    if (code == kOperand) {
      operands.emplace_back(optarg);
      continue;
    }
    const Flag& flag = code == 'h' ? flags.back() : flags[code - kFirstFlag];
    STROP_RETURN_IF_ERROR(WithContext(flag.set(optarg), absl::StrCat("--", flag.name)));
  }
  operands.insert(operands.end(), argv + optind, argv + argc);
  return absl::OkStatus();
}

absl::Status Parse(int argc, char** argv, const std::vector<Flag>& flags, Call& call) {
  std::vector<std::string> operands;
  STROP_RETURN_IF_ERROR(ReadWords(argc, argv, flags, operands));
  if (call.task == Task::kHelp || call.task == Task::kVersion) return absl::OkStatus();
  if (operands.empty()) return Invalid("a model is required");
  Arguments& arguments = call.arguments;
  arguments.model.path = operands.front();
  arguments.model.tuning_cache = "";
  arguments.inputs.files.assign(operands.begin() + 1, operands.end());
  if (call.task == Task::kRun && arguments.runs > 0) return Invalid("--runs needs --bench");
  if (call.task == Task::kRun && arguments.warm_up_runs >= 0)
    return Invalid("--warm-up-runs needs --bench");
  if (call.task == Task::kBench &&
      (!arguments.output.empty() || !arguments.labels.empty() || arguments.top > 0)) {
    return Invalid("--bench excludes --output-dir, --labels and --top");
  }
  return absl::OkStatus();
}

int ParseAndExecute(int argc, char** argv) {
  Call call;
  const std::vector<Flag> flags = DefineFlags(call);
  if (const absl::Status parsed = Parse(argc, argv, flags, call); !parsed.ok()) {
    return Complain(kExitWrongCall,
                    absl::StrCat(parsed.message(), " (see `strop-run --help`)").c_str());
  }
  switch (call.task) {
    case Task::kRun:
      RunCommand(call.arguments);
      break;
    case Task::kBench:
      BenchCommand(call.arguments);
      break;
    case Task::kHelp:
      PrintResults(Usage(flags));
      break;
    case Task::kVersion:
      PrintResults(absl::StrCat("strop-run ", strop_version(), "\n"));
      break;
  }
  return 0;
}

}  // namespace
}  // namespace strop::cli

int main(int argc, char** argv) {
  return strop::cli::ExitStatusOf([&] {
    const strop::ProgramArguments arguments = strop::ArgumentsOfMain(argc, argv);
    return strop::cli::ParseAndExecute(arguments.count, arguments.words);
  });
}
