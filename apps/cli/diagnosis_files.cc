#include "apps/cli/diagnosis_files.h"

#include <algorithm>
#include <filesystem>

#include "apps/common/console.h"

namespace strop::cli {
namespace {

bool IsSameFile(const std::string& a, const std::string& b) {
  namespace fs = std::filesystem;
  std::error_code error;
  if (fs::equivalent(a, b, error)) return true;
  const fs::path whole = fs::weakly_canonical(fs::absolute(a, error), error);
  return !error && whole == fs::weakly_canonical(fs::absolute(b, error), error);
}

}  // namespace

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
                            [&](const std::string& other) { return IsSameFile(path, other); })) {
      Refuse(Printable(path), ": writing it would replace another file of this command");
    }
    taken.push_back(path);
  }
  return {files.report, files.trace, files.dot};
}

}  // namespace strop::cli
