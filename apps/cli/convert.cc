#include <filesystem>

#include "apps/cli/commands.h"
#include "apps/cli/open_model.h"
#include "apps/cli/quantize.h"
#include "apps/cli/rewrites.h"
#include "schema/formats/strop/writer.h"

namespace strop::cli {

void ConvertCommand(const Arguments& arguments) {
  if (std::error_code absent;
      std::filesystem::equivalent(arguments.model.path, arguments.output, absent)) {
    Refuse(Printable(arguments.output), ": the output would replace the model itself");
  }
  const Model model = OpenModel(arguments.model);
  CompressedModel compressed;
  if (arguments.compression.quantize.empty() && arguments.compression.weights.empty()) {
    model.Save(arguments.output);
  } else {
    compressed = Compress(model, arguments);
    OrThrow(WriteStrop(compressed.definition, arguments.output));
  }
  const auto bytes = static_cast<int64_t>(std::filesystem::file_size(arguments.output));

  if (arguments.model.json) {
    PrintResults(Json::Object({{"file", arguments.output},
                               {"bytes", bytes},
                               {"optimizer", RewritesToJson(model)},
                               {"quantizer", compressed.quantizer},
                               {"shrunk_weights", compressed.shrunk_weights}})
                     .ToText());
    return;
  }
  PrintResults(absl::StrCat(RewritesToText(model), compressed.text, "wrote ",
                            Printable(arguments.output), " (", FormatBytes(bytes), ")\n"));
}

}  // namespace strop::cli
