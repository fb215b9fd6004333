"""What Strop's libtensorflowlite_c.so exports, beside the real one."""

import ctypes

import pytest

from tests.drop_in.tflite_c.clients import own_library
from tests.support.build_folder import output_of

VERSION = "VERS_1.0"


def exports(library):
    lines = output_of("nm", "--dynamic", "--defined-only", library).splitlines()
    return {line.split()[-1] for line in lines} - {VERSION}


def test_it_has_every_function_of_the_real_one_and_nothing_foreign(strop, real_library):
    ours, theirs = exports(own_library(strop)), exports(real_library)
    assert f"TfLiteInterpreterInvoke@@{VERSION}" in theirs
    assert theirs - ours == set()
    assert all(name.startswith("TfLite") and name.endswith(f"@@{VERSION}") for name in ours)


@pytest.mark.usefixtures("real_library")
@pytest.mark.parametrize(
    ("name", "failure"),
    [
        ("TfLiteOperatorCreate", 0),
        ("TfLiteNnapiDelegateCreate", 0),
        ("TfLiteInterpreterGetVariableTensor", 0),
        ("TfLiteInterpreterSetBufferHandle", 1),
        ("TfLiteTensorRealloc", 1),
    ],
)
def test_what_cannot_be_honoured_fails_by_name(strop, capfd, name, failure):
    assert getattr(ctypes.CDLL(str(own_library(strop))), name)(None, None, None, None) == failure
    assert f"error: {name}: Strop" in capfd.readouterr().err
