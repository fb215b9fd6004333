// C++ exceptions as Python's.
#pragma once

#include "apps/python/native/object.h"

namespace strop::python {

// A class of strop._errors.
Object ErrorClass(const char* name);

// Call it in a catch block. It sets Python's error indicator from the exception in hand.
void SetErrorFromException() noexcept;

}  // namespace strop::python
