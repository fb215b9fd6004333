#include "optimizer/passes/optimizer.h"
#include "optimizer/quantizer/quantizer.h"
#include "runtime/api/full/convert_options.h"
#include "runtime/api/handles.h"
#include "runtime/conversion/kernel_list.h"
#include "runtime/tools/tools.h"

namespace strop::tools {

std::vector<std::string> PassNames() { return strop::PassNames(); }
std::vector<std::string> TargetNames() { return api::TargetNames(); }

std::vector<std::string> RuinedOutputs(const Json& conversion_report) {
  std::vector<std::string> names;
  const Json quantizer = conversion_report["quantizer"];
  const Json outputs =
      quantizer.is_null() ? conversion_report["moved_outputs"] : quantizer["outputs"];
  if (outputs.is_null()) return names;
  for (const Json& output : outputs.Items()) {
    if (output["compared"].AsBool() && output["worst_part_error"].AsNumber() > kRuinousDrift) {
      names.push_back(output["name"].AsText());
    }
  }
  return names;
}

absl::Status CheckKernelList(const std::string& path) {
  return KernelListFile::Read(path).status();
}

absl::Status AddToKernelList(const std::string& path, const std::string& model_path,
                             const strop_options& options) {
  STROP_ASSIGN_OR_RETURN(KernelListFile list, KernelListFile::Read(path));
  return list.AddModel(model_path, options.precision);
}

}  // namespace strop::tools
