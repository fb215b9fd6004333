"""A file of the wrong kind is named for what it is, wherever it is given."""

import bz2
import gzip
import io
import lzma
import pickle
import zipfile

import numpy as np
import onnx
import pytest
from PIL import Image

from tests.cli.helpers import assert_refused, mirror
from tests.support.network import Network

ARRAY = np.float32([1, 2, 3])
FAILED_DOWNLOADS = {
    "Git LFS pointer": b"version https://git-lfs.github.com/spec/v1\noid sha256:00ff\nsize 12\n",
    "web page": b"\r\n<!DOCTYPE html>\n<html lang=en>\n<title>Sign in</title>\n",
}


def written(write):
    buffer = io.BytesIO()
    write(buffer)
    return buffer.getvalue()


def picture(file_format):
    return written(lambda file: Image.new("RGB", (2, 2)).save(file, file_format))


def zipped(content):
    def write(file):
        with zipfile.ZipFile(file, "w") as archive:
            archive.writestr("model.onnx", content)

    return written(write)


INPUTS = {
    "empty": b"",
    ".npz archive": written(lambda file: np.savez_compressed(file, ARRAY)),
    "Python pickle": pickle.dumps(ARRAY),
    "pickled Python objects": written(lambda file: np.save(file, np.array({"x": ARRAY}))),
    "be text": written(lambda file: np.savetxt(file, ARRAY)),
    r"begins '\x00\x00\x80?": ARRAY.tobytes(),
    "GIF picture": picture("GIF"),
    "TIFF picture": picture("TIFF"),
    "WebP picture": picture("WebP"),
    "HEIC picture": b"\0\0\0\x18ftypheic\0\0\0\0mif1heic",
    "M4A": b"\0\0\0\x1cftypM4A \0\0\0\0",
    "MP3": b"ID3\4\0\0\0\0\0\0",
    "FLAC": b"fLaC\0\0\0\x22",
    "Ogg": b"OggS\0\2",
}


@pytest.fixture
def file(tmp_path):
    return tmp_path / "the file"


@pytest.fixture
def model(tmp_path):
    return mirror(tmp_path, [3])


@pytest.fixture
def array(tmp_path):
    np.save(tmp_path / "x.npy", ARRAY)
    return tmp_path / "x.npy"


@pytest.fixture
def uses(model, array, file, tmp_path):
    """By role, a call that is given the file."""
    return {
        "model": ["run", file, array],
        "input": ["run", model, file],
        "labels": ["run", model, array, "--labels", file],
        "kernel list": ["convert", model, "-o", tmp_path / "out", "--list-kernels", file],
    }


@pytest.mark.parametrize("role", ["model", "input", "labels", "kernel list"])
def test_a_failed_download_or_a_folder(strop, uses, file, role):
    for kind, content in FAILED_DOWNLOADS.items():
        file.write_bytes(content)
        assert_refused(strop, uses[role], file, kind)
    file.unlink()
    file.mkdir()
    assert_refused(strop, uses[role], file, "Is a directory")


@pytest.mark.parametrize("kind", FAILED_DOWNLOADS)
def test_a_failed_download_as_external_data(strop, tmp_path, kind):
    """It is longer than the weights, so it would pass for them."""
    net = Network()
    path = net.save(tmp_path / "m.onnx", net.op("Add", net.input("x", [3]), ARRAY))
    onnx.save(onnx.load(path), path, save_as_external_data=True, location="data", size_threshold=0)
    (tmp_path / "data").write_bytes(FAILED_DOWNLOADS[kind])
    assert_refused(strop, ["inspect", path], path, "external data", "'data'", kind)


def test_a_failed_download_in_a_folder_of_arrays(strop, model, array, tmp_path):
    folder = tmp_path / "arrays"
    folder.mkdir()
    (folder / "output_0.npy").write_bytes(FAILED_DOWNLOADS["Git LFS pointer"])
    for args in (
        ["compare", model, array, "--expected", folder],
        ["convert", model, "-o", tmp_path / "out", "--quantize", "int8", "--calibrate", folder],
    ):
        assert_refused(strop, args, "output_0.npy", "Git LFS pointer")


@pytest.mark.parametrize("kind", INPUTS)
def test_a_foreign_input(strop, uses, file, kind):
    file.write_bytes(INPUTS[kind])
    assert_refused(strop, uses["input"], file, kind)


@pytest.mark.parametrize(
    ("pack", "kind"),
    [(zipped, "ZIP"), (gzip.compress, "gzip"), (bz2.compress, "bzip2"), (lzma.compress, "xz")],
)
def test_a_packed_model(strop, uses, model, file, pack, kind):
    file.write_bytes(pack(model.read_bytes()))
    assert_refused(strop, uses["model"], file, f"{kind} archive", "unpack it first")


def test_a_tensorflow_saved_model(strop, uses, file):
    """It is a protocol buffer too, and its first two fields have ONNX's numbers and types."""
    file.write_bytes(b"\x08\x01\x12\x80\x01" + b"\x0a\x7e" + bytes(0x7E))
    assert_refused(strop, uses["model"], file, "TensorFlow SavedModel")


def test_a_model_and_its_input_in_the_wrong_order(strop, model, array):
    assert_refused(strop, ["run", array, model], array, "NumPy array")


@pytest.mark.parametrize("role", ["labels", "kernel list"])
def test_utf16_from_notepad(strop, uses, file, role):
    file.write_text("one\r\ntwo\r\nthree\r\n", "utf-16")
    assert_refused(strop, uses[role], file, "UTF-8", "UTF-16")
