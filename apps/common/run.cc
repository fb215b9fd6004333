#include "apps/common/commands.h"
#include "apps/common/files/npy.h"
#include "apps/common/inputs/inputs.h"
#include "apps/common/open_model.h"
#include "apps/common/outputs.h"
#include "schema/os/folder.h"
#include "schema/os/path.h"

namespace strop::cli {

void RunCommand(const Arguments& arguments) {
  std::optional<LabelFile> labels;
  if (!arguments.labels.empty()) labels = ReadLabelFile(arguments.labels);

  const Stopwatch loading;
  const Model model = OpenModel(arguments.model, Purpose::kRun);
  Session session = OpenSession(model, arguments.model);
  double load_ms = loading.Milliseconds();

  Inputs inputs(session, arguments, Inputs::Missing::kRefuse);
  const Stopwatch preparing;
  inputs.FeedTo(session);
  load_ms += preparing.Milliseconds();

  const Stopwatch running;
  Concerning(arguments.model.path, [&] { session.Run(); });
  const double run_ms = running.Milliseconds();

  const std::vector<OutputReport> outputs = ReportOutputs(session, labels, arguments.top);
  if (!arguments.output.empty()) {
    OrThrow(CreateFolder(arguments.output));
    for (size_t i = 0; i < outputs.size(); ++i) {
      const std::string name = absl::StrCat("output_", i, ".npy");
      OrThrow(WriteNpy(outputs[i].tensor, JoinPath(arguments.output, name)));
    }
  }

  if (arguments.model.json) {
    Json list = Json::Array();
    for (const OutputReport& output : outputs) list.Append(output.ToJson());
    PrintResults(Json::Object({{"inputs", inputs.ToJson()},
                               {"outputs", list},
                               {"load_ms", load_ms},
                               {"run_ms", run_ms}})
                     .ToText());
    return;
  }
  std::string text = inputs.ToText();
  for (const OutputReport& output : outputs) text += output.ToText();
  PrintResults(absl::StrCat(text, "time: ", FormatMilliseconds(run_ms), " to run, after ",
                            FormatMilliseconds(load_ms), " to load and prepare\n"));
}

}  // namespace strop::cli
