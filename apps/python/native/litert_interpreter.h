#pragma once

#include "apps/python/native/object.h"

namespace strop::python {

// Adds the class behind strop.compat.Interpreter. _native.pyi has its methods.
void DefineLitertInterpreter(const Object& module);

}  // namespace strop::python
