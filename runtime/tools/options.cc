#include "runtime/api/options.h"

#include <algorithm>

#include "absl/strings/str_format.h"

#include "kernels/core/target.h"
#include "runtime/api/boundary.h"
#include "runtime/api/option_handles.h"
#include "runtime/tools/tools.h"
#include "schema/graph/print.h"
#include "schema/os/file.h"

namespace strop::tools {

strop_status CodeOf(const absl::Status& status) { return api::CodeOf(status); }

int MostThreads() { return api::kMaxThreads; }
std::vector<std::string> BackendNames() { return api::BackendNames(); }
std::vector<std::string> PrecisionNames() { return api::PrecisionNames(); }
// In the order of LayoutPreference.
std::vector<std::string> LayoutNames() { return {"auto", "plain", "channels-last", "blocked"}; }
std::vector<std::string> InstructionSetNames() { return IsaNames(); }

absl::Status CheckChoice(const char* value, const std::vector<std::string>& choices) {
  return api::CheckChoice("value", value, choices);
}

absl::Status SetLayout(strop_options& options, const std::string& name) {
  const std::vector<std::string> names = LayoutNames();
  STROP_RETURN_IF_ERROR(api::CheckChoice("layout", name.c_str(), names));
  options.lowering.layout =
      static_cast<LayoutPreference>(std::ranges::find(names, name) - names.begin());
  return absl::OkStatus();
}

void KeepFile(strop_options& options) { options.load.keeps_file = true; }

GraphDumper::GraphDumper(std::string folder, strop_options& options) : folder_(std::move(folder)) {
  options.load.optimizer.observer = [this](absl::string_view pass, const Graph& graph) {
    Write(pass, ToString(graph));
  };
}

void GraphDumper::Write(absl::string_view pass, const std::string& text) {
  const std::string path = absl::StrFormat("%s/%02d_%s.txt", folder_, count_++, pass);
  status_.Update(WriteFileAtomically(path, [&](ByteSink write) { return write(text); }));
}

}  // namespace strop::tools
