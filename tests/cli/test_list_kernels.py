"""`convert --list-kernels`. tests/edge builds libraries from such lists."""

import numpy as np
import pytest

from tests.support.network import Network


def listed(path):
    return [
        line.split()[0]
        for line in path.read_text("utf-8-sig").splitlines()
        if line and line[0] != "#"
    ]


@pytest.fixture
def add(strop, tmp_path):
    """Adds a model of one node to the list, and returns the list."""

    def add(op, shape, *operands):
        network = Network()
        output = network.op(op, network.input("x", shape), *(network.normal(*s) for s in operands))
        model = network.save(tmp_path / "model.onnx", output)
        strop.succeeds(
            "convert", model, "-o", tmp_path / "out", "--list-kernels", tmp_path / "list"
        )
        return listed(tmp_path / "list")

    return add


def test_a_list_grows_by_what_each_model_adds(add):
    first = ["operators/convolution", "simd/products"]
    assert add("Conv", [1, 8, 9, 9], (8, 8, 1, 1)) == first
    assert add("Conv", [1, 8, 7, 7], (4, 8, 1, 1)) == first
    assert add("Det", [3, 3]) == [*first, "operators/determinant", "reference/determinant"]


@pytest.mark.parametrize("line_end", ["\r\n", "\r"])
def test_a_list_from_another_editor_still_grows(add, tmp_path, line_end):
    first = add("Conv", [1, 8, 9, 9], (8, 8, 1, 1))
    path = tmp_path / "list"
    path.write_text(path.read_text().rstrip(), "utf-8-sig", newline=line_end)
    assert add("Conv", [1, 8, 7, 7], (4, 8, 1, 1)) == first
    assert add("Det", [3, 3]) == [*first, "operators/determinant", "reference/determinant"]


def test_dynamic_dimensions_take_every_kernel_but_those_of_onednn(add):
    families = set(add("Conv", [1, 8, "height", "width"], (8, 8, 1, 1)))
    assert families >= {"reference/convolution", "eigen/convolution", "simd/winograd"}
    assert not any(family.startswith("onednn") for family in families)


@pytest.mark.parametrize("rows", [4, "rows"])
def test_quantized_layers_need_no_fallback_beside_the_vector_kernels(strop, rows, tmp_path):
    network = Network()
    x = network.input("x", [rows, 32], np.uint8)
    y = network.op("MatMulInteger", x, np.ones((32, 16), np.int8))
    model = network.save(tmp_path / "model.onnx", y)
    strop.succeeds("convert", model, "-o", tmp_path / "out", "--list-kernels", tmp_path / "list")
    assert "simd/quantized_products" in listed(tmp_path / "list")
    assert "eigen/quantized_products" not in listed(tmp_path / "list")


@pytest.mark.parametrize(
    ("target", "complaint"), [("model.onnx", "not a kernel list"), ("out", "different files")]
)
def test_no_other_file_is_overwritten(strop, target, complaint, tmp_path):
    network = Network()
    model = network.save(tmp_path / "model.onnx", network.op("Relu", network.input("x", [4])))
    before = model.read_bytes()
    assert complaint in strop.fails(
        "convert", model, "-o", tmp_path / "out", "--list-kernels", tmp_path / target
    )
    assert model.read_bytes() == before
    assert not (tmp_path / "out").exists()
