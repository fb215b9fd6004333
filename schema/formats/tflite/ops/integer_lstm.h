// The integer LSTM as Keras models have it, as two QuantizedMatMuls and one QuantizedLSTMCell.
#pragma once

#include "schema/formats/tflite/ops/lstm_cell.h"

namespace strop::tflite {

bool FitsIntegerLstmNode(const Operator& op, const LstmCell& cell);
// Adds one time step, as a Step of sequence.h. Requires FitsIntegerLstmNode.
Value* AddIntegerLstmStep(Operator& op, const LstmCell& cell);

}  // namespace strop::tflite
