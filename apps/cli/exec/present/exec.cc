#include "apps/cli/exec.h"

#include <cstdlib>
#include <filesystem>

#include "absl/strings/str_split.h"

#include "apps/common/console.h"
#include "apps/drop_in/common/announce.h"
#include "schema/os/subprocess.h"

namespace strop::cli {
namespace {

// As a shell has them.
constexpr int kExitCannotRun = 126;
constexpr int kExitNoSuchProgram = 127;

std::string DropInFolder() {
  const std::filesystem::path program = OrThrow(OwnProgramPath());
  std::string folder = program.parent_path().parent_path() / "lib" / "strop";
  if (!std::filesystem::exists(folder + "/libonnxruntime.so")) {
    Refuse("the drop-in libraries are not in ", Printable(folder));
  }
  if (folder.find_first_of(":;") != std::string::npos) {
    Refuse(Printable(folder), " cannot be put on a search path, as it has a colon or semicolon");
  }
  return folder;
}

// Puts `entry` first in a list with colons. An empty entry would mean the current folder.
void Prepend(const char* variable, const std::string& entry) {
  const char* old = std::getenv(variable);
  std::string list = entry;
  if (old != nullptr && *old != '\0') {
    for (const absl::string_view other : absl::StrSplit(old, ':')) {
      if (other != entry) absl::StrAppend(&list, ":", other);
    }
  }
  SetVariable(variable, list);
}

}  // namespace

int Exec(const ExecArguments& arguments) {
  const std::string folder = DropInFolder();
  SetVariable("STROP_DROP_IN", folder);
  if (arguments.verbose) SetVariable(drop_in::kVerboseVariable, "1");
  Prepend("PYTHONPATH", folder + "/python");
  Prepend("LD_LIBRARY_PATH", folder);
#ifdef __GLIBC__
  Prepend("LD_AUDIT", folder + "/libstrop_redirect.so");
  // With an audit library, glibc sizes static thread-local storage before it has seen the program's
  // libraries. They must then fit in its spare room, which is too small for jemalloc, say.
  Prepend("GLIBC_TUNABLES", "glibc.rtld.optional_static_tls=8192");
#endif
  const absl::Status failure = BecomeProgram(arguments.command);
  return Complain(absl::IsNotFound(failure) ? kExitNoSuchProgram : kExitCannotRun,
                  Printable(failure.message()).c_str());
}

}  // namespace strop::cli
