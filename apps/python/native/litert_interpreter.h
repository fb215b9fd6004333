#pragma once

#include "apps/python/native/process.h"

namespace strop::python {

// Adds the class behind strop.compat.Interpreter. _native.pyi has its methods.
void DefineLitertInterpreter(nb::module_& module);

}  // namespace strop::python
