"""Files in version 1 of each format, which every later release must read. Never remake one."""

import shutil
import struct
import zlib

import numpy as np
import pytest

from tests.cli.helpers import assert_refused
from tests.conformance.tflite_models import assert_same
from tests.formats.v1.recordings import FOLDER, load_calls
from tests.support.configurations import flags_of

WITH_PLANS = ["plans", "quantized_plans"]
WITH_STATE = ["state", "signatures"]
WITHOUT_STATE = [
    *("fused", "transformer", "quantized", "weights_f16", "weights_int8", "labelled"),
    *("growing_loop", *WITH_PLANS),
]
VERSION = slice(8, 12)


def model(name):
    return FOLDER / f"{name}.strop"


def check_calls(strop, path, calls, *flags):
    assert calls
    for call in calls:
        assert_same(strop.run_model(path, call.inputs, *flags), call.outputs)


@pytest.fixture
def package():
    """The command line runs a model once."""
    return pytest.importorskip("strop", reason="only the release preset builds the Python package")


@pytest.fixture
def cache(tmp_path):
    return shutil.copy(FOLDER / "tuning.txt", tmp_path / "tuning.txt")


def test_every_file_is_tested_and_in_version_1():
    versions = {path.stem: path.read_bytes()[VERSION] for path in FOLDER.glob("*.strop")}
    assert versions == dict.fromkeys(WITH_STATE + WITHOUT_STATE, b"\1\0\0\0")
    assert (FOLDER / "tuning.txt").read_bytes().startswith(b"strop tuning cache 1\n")


@pytest.mark.parametrize("backend", ["auto", "reference"])
@pytest.mark.parametrize("name", WITHOUT_STATE)
def test_outputs(strop, name, backend):
    check_calls(strop, model(name), load_calls(model(name)), "--backend", backend)


@pytest.mark.parametrize("isa", ["baseline", "avx2", "avx512", "avx512_vnni"])
@pytest.mark.parametrize("name", WITH_PLANS)
def test_outputs_with_each_stored_plan(strop, name, isa):
    """A release may ignore the plans. One that follows them must read their weights rightly."""
    flags = ["--threads", 1, *flags_of(f"--max-isa {isa}")]
    check_calls(strop, model(name), load_calls(model(name))[:1], *flags)


@pytest.mark.parametrize("name", WITH_STATE)
def test_state_lasts_from_call_to_call(package, name):
    loaded = package.load(model(name))
    for _ in range(2):
        for call in load_calls(model(name)):
            assert_same(loaded(*call.inputs), call.outputs)
        loaded.reset()


def test_signatures_keep_their_names_and_share_state(package):
    [call] = load_calls(model("signatures"))
    [x], [total] = call.inputs, call.outputs
    signatures = package.load(model("signatures")).signatures
    assert_same(signatures["add"](x=x), [total])
    assert_same(signatures["scale"](x=x), [total * x])


def test_labels_metadata_and_free_sizes(strop, tmp_path):
    report = strop.json("inspect", model("labelled"))
    assert report["metadata"] == {"author": "Strop", "name": "Three drinks"}
    [port] = report["inputs"]
    assert (port["scales"], port["zero_points"]) == ([1 / 64], [-3])
    assert (port["mean"], port["deviation"]) == ([120, 110, 100], [64, 65, 66])

    np.save(tmp_path / "x.npy", load_calls(model("labelled"))[0].inputs[0])
    [output] = strop.json("run", model("labelled"), tmp_path / "x.npy")["outputs"]
    labels = {entry["index"]: entry["label"] for entry in output["top"]}
    assert labels == {0: "tea", 1: "café au lait", 2: "水"}

    [port] = strop.json("inspect", model("transformer"))["inputs"]
    assert (port["name"], port["shape"]) == ("tokens", ["batch", "length"])


def test_the_tuning_cache_is_read_without_a_warning(strop, cache):
    flags = ["--threads", 1, "--tuning-cache", cache]
    done = strop("inspect", model("fused"), *flags)
    assert (done.returncode, done.stderr) == (0, "")
    check_calls(strop, model("fused"), load_calls(model("fused")), *flags)


def test_tuning_keeps_the_results_unless_their_keys_are_retired(strop, cache):
    def keys():
        return {tuple(line.split("\t")[:5]) for line in cache.read_text().splitlines()[1:-1]}

    before = keys()
    strop.succeeds("tune", model("weights_f16"), "--threads", 1, "--tuning-cache", cache)
    [current] = {version for version, *_ in keys() - before}
    assert keys() & before == {key for key in before if key[0] == current}


def test_a_newer_model_is_refused_with_both_versions(strop, tmp_path):
    path = tmp_path / "newer.strop"
    strop.succeeds("convert", model("fused"), "-o", path)
    content = bytearray(path.read_bytes())
    [own] = struct.unpack("<I", content[VERSION])
    content[VERSION] = struct.pack("<I", own + 1)
    path.write_bytes(content)
    assert_refused(strop, ["run", path], path, f"has format version {own + 1}", f"to version {own}")


def test_a_newer_tuning_cache_is_refused_with_both_versions(strop, tmp_path):
    path = tmp_path / "newer.txt"
    tune = ["tune", model("fused"), "--budget", 1e-9, "--tuning-cache", path]
    strop.succeeds(*tune)
    own = int(path.read_text().splitlines()[0].split()[-1])
    title = f"strop tuning cache {own + 1}\n".encode()
    content = title + b"end %08x\n" % zlib.crc32(title)
    path.write_bytes(content)

    complaint = f"has format {own + 1}, and this release reads up to {own}"
    assert_refused(strop, tune, path, complaint)
    done = strop("inspect", model("fused"), "--tuning-cache", path)
    assert done.returncode == 0
    assert complaint in done.stderr
    assert path.read_bytes() == content
