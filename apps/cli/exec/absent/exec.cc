// Stands in for exec/present where the drop-in libraries are not built.
#include "apps/cli/exec.h"

#include "apps/common/console.h"

namespace strop::cli {

int Exec(const ExecArguments& /*arguments*/) {
  Throw(Unsupported("`strop exec` works only on Linux"));
}

}  // namespace strop::cli
