"""Recurrent TFLite operators whose inputs do not fit together are refused by name."""

from dataclasses import replace

import numpy as np
import pytest

from tests.conformance.tflite_cases import CASES
from tests.conformance.tflite_cases.case import Fixed, State
from tests.conformance.tflite_models import Scale

# One of each operator and type of weights.
RECURRENT = {str(case): case for case in reversed(CASES) if case.has_state}


def resized(item):
    if isinstance(item, State):
        return replace(item, shape=[size + 1 for size in item.shape])
    return replace(item, value=np.resize(item.value, [size + 1 for size in item.value.shape]))


def assert_refused(strop, folder, case, index, item):
    inputs = [item if i == index else each for i, each in enumerate(case.inputs)]
    replace(case, inputs=inputs).write(folder / "model.tflite")
    message = strop.fails("inspect", folder / "model.tflite", "--threads", 1)
    assert case.op in message
    return message


@pytest.mark.parametrize("kind", [Fixed, State])
@pytest.mark.parametrize("name", RECURRENT)
def test_an_input_is_missing_or_too_large(strop, tmp_path, name, kind):
    case = RECURRENT[name]
    # The second matrix is never optional.
    index = [i for i, item in enumerate(case.inputs) if isinstance(item, kind)][kind is Fixed]
    assert "is missing" in assert_refused(strop, tmp_path, case, index, None)
    assert_refused(strop, tmp_path, case, index, resized(case.inputs[index]))


def test_a_scale_of_an_integer_lstm_is_too_large(strop, tmp_path):
    case = RECURRENT["LSTM-int32-int8-"]
    huge = replace(case.inputs[1], scale=Scale(1e30))
    assert "multipliers from 0 to" in assert_refused(strop, tmp_path, case, 1, huge)
