#include <filesystem>

#include "apps/cli/commands.h"
#include "apps/cli/open_model.h"
#include "apps/cli/rewrites.h"

namespace strop::cli {

void ConvertCommand(const Arguments& arguments) {
  if (std::error_code absent;
      std::filesystem::equivalent(arguments.model.path, arguments.output, absent)) {
    Refuse(Printable(arguments.output), ": the output would replace the model itself");
  }
  const Model model = OpenModel(arguments.model);
  model.Save(arguments.output);
  const auto bytes = static_cast<int64_t>(std::filesystem::file_size(arguments.output));

  if (arguments.model.json) {
    PrintResults(
        Json::Object(
            {{"file", arguments.output}, {"bytes", bytes}, {"optimizer", RewritesToJson(model)}})
            .ToText());
    return;
  }
  PrintResults(absl::StrCat(RewritesToText(model), "wrote ", Printable(arguments.output), " (",
                            FormatBytes(bytes), ")\n"));
}

}  // namespace strop::cli
