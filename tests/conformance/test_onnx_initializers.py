"""An initializer that is also listed as an input is a constant. Feeding it is never ignored."""

import numpy as np
import onnx
import pytest
from onnx import numpy_helper

from tests.conformance.onnx_models import Fed, OneNode, f32

X, DEFAULT = f32(1, 2), f32(10, 20)
REASON = "initializers are constants"


@pytest.fixture(params=[".onnx", ".strop"])
def path(request, strop, tmp_path):
    """in1 - in0, where in0 has a default."""
    model = OneNode("Sub", 13, Fed(DEFAULT), Fed(X)).model()
    model.graph.node[0].input.reverse()
    model.graph.initializer.append(numpy_helper.from_array(DEFAULT, "in0"))
    onnx.save(model, tmp_path / "model.onnx")
    strop.succeeds("convert", tmp_path / "model.onnx", "-o", tmp_path / "model.strop")
    return (tmp_path / "model").with_suffix(request.param)


def test_command_line(strop, path):
    x = path.with_name("x.npy")
    np.save(x, X)
    np.testing.assert_array_equal(strop.run_model(path, [x]), [X - DEFAULT])
    for words in (["--input", f"in0={x}"], [x], ["--shape", "in0=2"]):
        assert REASON in strop.fails("run", path, x, *words)


def test_python(path):
    package = pytest.importorskip("strop", reason="only the release preset builds the package")
    model = package.load(path)
    np.testing.assert_array_equal(model(X), [X - DEFAULT])
    for args, names in (([X], {"in0": X}), ([X, X], {})):
        with pytest.raises(package.InvalidError, match=REASON):
            model(*args, **names)
