// The code that flatc makes of model.fbs.
#pragma once

#include <climits>

// It is an operator there, and a macro in musl's <limits.h>.
#undef ARG_MAX

#include "schema/formats/tflite/model_generated.h"  // IWYU pragma: export
