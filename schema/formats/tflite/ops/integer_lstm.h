// The integer LSTM as Keras models have it, as two products and one QuantizedLSTMCell.
#pragma once

#include "schema/formats/tflite/ops/lstm_cell.h"

namespace strop::tflite {

bool FitsIntegerLstmNode(const Operator& op, const LstmCell& cell);
// A Step. Requires the above.
Value* AddIntegerLstmStep(Operator& op, const LstmCell& cell);

}  // namespace strop::tflite
