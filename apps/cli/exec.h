#pragma once

#include "apps/common/commands.h"

namespace strop::cli {

// Becomes the program that the arguments name, with Strop in place of ONNX Runtime and LiteRT for
// it and its children. Returns only if it cannot be started, with the exit status for that.
int Exec(const ExecArguments& arguments);

}  // namespace strop::cli
