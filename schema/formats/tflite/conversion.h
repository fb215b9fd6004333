#pragma once

#include "schema/formats/tflite/converters.h"

namespace strop::tflite {

// Checks the operator's inputs, hands them to the converter in the form that it takes, and gives
// the results the types that the file declares. The caller checks the builder's status first.
Converted RunConverter(const Converter& converter, Operator& op);

}  // namespace strop::tflite
