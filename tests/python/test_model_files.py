"""A loaded model owes nothing to its file, holds its weights once, and knows damaged ones."""

import os
from pathlib import Path

import numpy as np
import onnx
import pytest
from numpy.testing import assert_array_equal
from onnx import helper, numpy_helper

import strop as package
from tests.python import models
from tests.python.interpreter import run_code

WIDTH, LAYERS = 512, 3


def dense_layers(width=WIDTH, layers=LAYERS):
    """With a table that is read as it is. The odd names leave most weights misaligned."""
    random = np.random.default_rng(0)
    constants = [
        numpy_helper.from_array(random.standard_normal((width, width), np.float32) / 20, name)
        for name in ["table", *("w" * (i + 1) for i in range(layers))]
    ]
    nodes = [
        helper.make_node("Cast", ["x"], ["rows"], to=onnx.TensorProto.INT64),
        helper.make_node("Gather", ["table", "rows"], ["y0"]),
        *(
            helper.make_node("MatMul", [f"y{i}", "w" * (i + 1)], [f"y{i + 1}"])
            for i in range(layers)
        ),
    ]
    return models.onnx_model(nodes, {"x": ["n"]}, {f"y{layers}": ["n", width]}, constants)


def rows(count):
    return np.arange(count, dtype=np.float32)


def is_mapped(path):
    return str(path) in Path("/proc/self/maps").read_text()


@pytest.fixture
def stored(tmp_path):
    package.convert(dense_layers(), tmp_path / "model.strop")
    return tmp_path / "model.strop"


def flipped(path, place):
    content = bytearray(path.read_bytes())
    content[int(place * len(content))] ^= 1
    damaged = path.with_name("damaged.strop")
    damaged.write_bytes(content)
    return damaged


@pytest.mark.parametrize("backend", ["auto", "eigen", "onednn"])
@pytest.mark.parametrize("kind", ["onnx", "external", "strop"])
def test_everything_works_after_the_files_are_overwritten(tmp_path, kind, backend):
    content, path = dense_layers(), tmp_path / "files/model"
    path.parent.mkdir()
    if kind == "strop":
        package.convert(content, path)
    else:
        external = kind == "external"
        onnx.save(onnx.load_from_string(content), path, "protobuf", save_as_external_data=external)
    model, expected = (package.load(each, backend=backend) for each in (path, content))
    assert_array_equal(model(rows(1)), expected(rows(1)))
    for file in path.parent.iterdir():
        file.write_bytes(b"")
    for count in (300, 2):
        assert_array_equal(model(rows(count)), expected(rows(count)))
        model.release_memory()
    # No public call writes a model that is already loaded.
    plain = package._native.Conversion(None, [], None, None, [])
    plain.run(model._session, 0, os.fsencode(tmp_path / "saved.strop"), [], [], lambda *_: None)
    package.convert(content, tmp_path / "converted.strop")
    assert (tmp_path / "saved.strop").read_bytes() == (tmp_path / "converted.strop").read_bytes()


def test_a_model_is_profiled_without_its_file(stored):
    model = package.load(stored)
    stored.unlink()
    assert [node["op"] for node in model.profile(rows(4))["nodes"]].count("MatMul") == LAYERS


@pytest.mark.parametrize("kind", ["onnx", "strop"])
def test_packed_weights_take_the_place_of_the_file(tmp_path, kind):
    path = tmp_path / "model"
    path.write_bytes(dense_layers(1024, 11))
    if kind == "strop":
        package.convert(path.read_bytes(), path)
    growth = run_code(f"""
        import numpy as np, strop

        def resident():
            return int(open("/proc/self/statm").read().split()[1]) * {os.sysconf("SC_PAGESIZE")}

        before = resident()
        model = strop.load({str(path)!r}, threads=1)
        model(np.zeros(4, np.float32))
        print(resident() - before)
    """)
    assert int(growth) < 1.3 * path.stat().st_size


def test_a_file_is_mapped_only_on_request(stored):
    read = package.load(stored)
    assert not is_mapped(stored)
    mapped = package.load(stored, copy_file=False)
    assert is_mapped(stored)
    assert_array_equal(mapped(rows(3)), read(rows(3)))


@pytest.mark.parametrize(("mode", "maps"), [(0o444, True), (0o644, False)])
def test_a_file_that_nobody_may_write_is_mapped(stored, mode, maps):
    stored.chmod(mode)
    printed = run_code(f"""
        import os, strop

        os.chdir({str(stored.parent)!r})
        os.chmod(".", 0o755)
        # The superuser can write any file.
        if os.geteuid() == 0:
            os.setuid(65534)
        model = strop.load("model.strop")
        print("model.strop" in open("/proc/self/maps").read())
    """)
    assert printed == f"{maps}\n"


@pytest.mark.parametrize("place", [0.1, 0.4, 0.7, 0.999])
def test_damaged_weights_are_refused(stored, place):
    damaged = flipped(stored, place)
    for source, options in [
        (damaged, {}),
        (damaged.read_bytes(), {}),
        (damaged, {"copy_file": False, "verify_weights": True}),
    ]:
        with pytest.raises(package.InvalidError, match=r"damaged: block . of its weights"):
            package.load(source, **options)


def test_a_mapped_file_is_verified_on_request_and_by_inspect(strop, stored):
    damaged = flipped(stored, 0.5)
    strop.succeeds("bench", damaged, "--map-file", "--runs", 1)
    for command in (
        ["bench"],
        ["bench", "--map-file", "--verify-weights"],
        ["inspect", "--map-file"],
    ):
        complaint = strop.fails(*command, damaged)
        assert str(damaged) in complaint
        assert "does not match its checksum" in complaint


def test_damaged_packed_weights_are_packed_again(strop, stored):
    planned = stored.with_name("planned.strop")
    strop.succeeds("convert", stored, "-o", planned, "--target", "x86-64")
    with pytest.warns(package.StropWarning, match="packed weights do not match"):
        model = package.load(flipped(planned, 0.9))
    assert_array_equal(model(rows(1)), package.load(stored)(rows(1)))


def test_a_huge_file_of_another_kind_is_refused_unread(tmp_path):
    with (tmp_path / "weights.gguf").open("wb") as file:
        file.write(b"GGUF")
        file.truncate(1 << 40)
    with pytest.raises(package.InvalidError, match="a GGUF file"):
        package.load(tmp_path / "weights.gguf")


def test_what_fits_a_memory_limit_does_not_depend_on_earlier_calls(tmp_path):
    weights = np.random.default_rng(0).standard_normal((256, 256, 3, 3), np.float32)
    shape = [1, 256, "height", "width"]
    node = helper.make_node("Conv", ["x", "w"], ["y"], pads=[1] * 4)
    path = tmp_path / "model.onnx"
    constants = [numpy_helper.from_array(weights, "w")]
    path.write_bytes(models.onnx_model([node], {"x": shape}, {"y": shape}, constants))

    def fits(limit, *sides):
        model = package.load(path, memory_limit=limit << 19, threads=1)
        try:
            for side in sides:
                model(np.zeros((1, 256, side, side), np.float32))
        except package.OutOfMemoryError:
            return False
        return True

    least = next(limit for limit in range(1, 99) if fits(limit, 28))
    assert fits(least, 1, 28)
