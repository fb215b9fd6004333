"""What `import strop` and a first result load: nothing that they do not need."""

import json

import pytest

import strop
from tests.python import models
from tests.python.interpreter import run_code

LOADED = """
import re, sys
import numpy
before = set(sys.modules)
import strop
{}
modules = sorted(set(sys.modules) - before)
libraries = sorted(set(re.findall(r"/lib(\\w+)[^/]*\\.so", open("/proc/self/maps").read())))
import json
print(json.dumps([modules, libraries]))
"""
CALL = "strop.load({path!r}, backend={backend!r})(numpy.zeros({shape}, numpy.float32))"


def loaded_by_a_call(folder, backend="auto"):
    path = folder / "model.onnx"
    path.write_bytes(models.convolutions())
    call = CALL.format(path=str(path), backend=backend, shape=models.picture().shape)
    return map(set, json.loads(run_code(LOADED.format(call))))


def test_a_first_result_needs_few_modules_and_no_onednn(tmp_path):
    modules, libraries = loaded_by_a_call(tmp_path)
    own = {"strop", "strop._arguments", "strop._errors", "strop._model", "strop._native"}
    assert modules - {"__future__", "atexit"} == own
    assert libraries & {"dnnl", "OpenCL"} == set()


def test_onednn_is_loaded_when_a_model_needs_it(tmp_path):
    _, libraries = loaded_by_a_call(tmp_path, "onednn")
    assert "dnnl" in libraries


@pytest.mark.parametrize("name", strop.__all__)
def test_every_public_name_is_there_from_the_start(name):
    assert name in dir(strop)
    assert getattr(strop, name).__name__.endswith(name)


def test_an_unknown_name_is_an_attribute_error():
    with pytest.raises(AttributeError, match="module 'strop' has no attribute 'absent'"):
        strop.absent  # noqa: B018
