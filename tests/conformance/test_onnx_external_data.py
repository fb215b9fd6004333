"""Models whose weights are in side files, as the onnx package writes them."""

import onnx
import pytest

from tests.conformance.onnx_models import Fed, OneNode, assert_same, floats

X = floats(1, 4, 6, 6)
CONV = OneNode("Conv", 17, Fed(X), floats(8, 4, 3, 3), floats(8))


def save(folder, **options):
    folder.mkdir(parents=True, exist_ok=True)
    path = folder / "model.onnx"
    onnx.save(CONV.model(), path, save_as_external_data=True, size_threshold=0, **options)
    return path


@pytest.mark.parametrize(
    "options", [{"location": "poids é.bin"}, {"all_tensors_to_one_file": False}]
)
def test_side_files_are_found_beside_the_model(strop, tmp_path, options):
    assert_same(strop.run_model(save(tmp_path / "a folder", **options), [X]), CONV.oracle())


def test_a_model_named_without_a_folder(strop, tmp_path, monkeypatch):
    save(tmp_path, location="weights")
    monkeypatch.chdir(tmp_path)
    assert_same(strop.run_model("model.onnx", [X]), CONV.oracle())


def test_a_hugging_face_cache(strop, tmp_path):
    snapshot = tmp_path / "snapshots" / "0a1b"
    path = save(snapshot, location="model.onnx_data")
    (tmp_path / "blobs").mkdir()
    for i, file in enumerate(sorted(snapshot.iterdir())):
        file.rename(tmp_path / "blobs" / str(i))
        file.symlink_to(f"../../blobs/{i}")
    assert_same(strop.run_model(path, [X]), CONV.oracle())


def test_a_converted_model_needs_no_side_file(strop, tmp_path):
    strop.succeeds("convert", save(tmp_path, location="weights"), "-o", tmp_path / "model.strop")
    (tmp_path / "weights").unlink()
    assert_same(strop.run_model(tmp_path / "model.strop", [X]), CONV.oracle())


def test_a_short_or_missing_side_file_is_named(strop, tmp_path):
    path = save(tmp_path, location="weights")
    side_file = tmp_path / "weights"
    side_file.write_bytes(side_file.read_bytes()[:-1])
    assert "'weights' is truncated" in strop.fails("inspect", path)
    side_file.unlink()
    assert "weights': No such file" in strop.fails("inspect", path)
