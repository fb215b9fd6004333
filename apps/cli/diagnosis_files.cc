#include "apps/cli/diagnosis_files.h"

#include <algorithm>

#include "apps/common/console.h"
#include "schema/os/path.h"

namespace strop::cli {

tools::DiagnosisFiles DiagnosisFilesOf(const Arguments& arguments) {
  std::vector<std::string> taken = arguments.inputs.files;
  taken.insert(taken.end(), {arguments.model.path, arguments.output});
  for (const std::string& pair : arguments.inputs.named_files) {
    taken.push_back(pair.substr(pair.find('=') + 1));
  }
  const DiagnosisArguments& files = arguments.diagnosis;
  for (const std::string& path : {files.report, files.trace, files.dot}) {
    if (path.empty()) continue;
    if (std::ranges::any_of(taken,
                            [&](const std::string& other) { return IsSamePlace(path, other); })) {
      Refuse(Printable(path), ": writing it would replace another file of this command");
    }
    taken.push_back(path);
  }
  return {files.report, files.trace, files.dot};
}

}  // namespace strop::cli
