// TensorFlow's tensor lists, in which Keras's recurrent layers keep their sequences. The converter
// makes a list a tensor with one row per item, and reaches a row through SLICEs at a computed
// index. Taken one by one, those have shapes that depend on data.
#pragma once

#include "schema/formats/tflite/operator.h"

namespace strop::tflite {

// For a SLICE of one place along one axis, at an index that is data: a Gather. Otherwise null.
Value* ReadListRow(Operator& op);

// For a CONCATENATION of list[:i], one row and list[i + 1:]: a ScatterND. Otherwise null.
Value* WriteListRow(Operator& op);

}  // namespace strop::tflite
