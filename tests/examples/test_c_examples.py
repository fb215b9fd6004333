"""The C and C++ examples, run as their users would."""

import subprocess
from pathlib import Path

import numpy as np
import onnx
import pytest
from flatbuffers import flexbuffers
from onnx import helper
from PIL import Image

from tests.conformance import tflite_models
from tests.support.build_folder import BuildFolder, output_of

DEMO = Path(__file__).resolve().parents[2] / "apps/examples/demo"
# Pixels of the shared portrait, with left and right as the viewer sees them.
FACE = (110, 70, 410, 370)
LEFT_EYE, RIGHT_EYE, LIPS = (222, 189), (305, 186), (265, 280)


@pytest.fixture(scope="module")
def examples(strop):
    return BuildFolder(strop).path / "examples"


@pytest.fixture
def portrait(shared):
    return shared / "inputs/grace_hopper.bmp"


def error_of(*command):
    done = subprocess.run(command, capture_output=True, text=True, check=False)
    assert done.returncode == 1
    return done.stderr


def test_classify_knows_the_t_shirt(examples):
    words = output_of(examples / "classify", DEMO / "model.onnx", DEMO / "t_shirt.png").split()
    assert (DEMO / "labels.txt").read_text().splitlines()[int(words[1])].startswith("T-shirt")
    assert float(words[3]) > 0.5


def test_classify_reads_quantized_scores(examples, shared, portrait):
    model = shared / "cases/mobilenet_v2_uint8_tflite/model.tflite"
    words = output_of(examples / "classify", model, portrait).split()
    labels = (shared / "inputs/imagenet_labels.txt").read_text().splitlines()
    assert labels[int(words[1])] == "military uniform"


def test_classify_names_a_missing_model(examples, tmp_path):
    missing = tmp_path / "absent.onnx"
    assert str(missing) in error_of(examples / "classify", missing, DEMO / "t_shirt.png")


def test_detect_faces_draws_a_box_round_each(examples, shared, portrait, tmp_path):
    one = np.asarray(Image.open(portrait).convert("RGB"))
    two = np.hstack([one, one])
    Image.fromarray(two).save(tmp_path / "two.bmp")
    model = shared / "cases/ultraface_onnx/model.onnx"
    lines = output_of(examples / "detect_faces", model, tmp_path / "two.bmp", tmp_path / "out.png")
    boxes = sorted([int(word) for word in line.split()[:4]] for line in lines.splitlines())
    assert len(boxes) == 2
    drawn = np.asarray(Image.open(tmp_path / "out.png"))
    for i, (left, top, right, bottom) in enumerate(boxes):
        shift = i * one.shape[1]
        assert FACE[0] < left - shift < LEFT_EYE[0] < RIGHT_EYE[0] < right - shift < FACE[2]
        assert FACE[1] < top < LEFT_EYE[1] < LIPS[1] < bottom < FACE[3]
        assert list(drawn[top + 1, (left + right) // 2]) == [0, 255, 0]
        inside = np.s_[top + 5 : bottom - 5, left + 5 : right - 5]
        np.testing.assert_array_equal(drawn[inside], two[inside])


def test_face_landmarks_finds_the_eyes_and_lips(examples, shared, portrait, tmp_path):
    Image.open(portrait).crop(FACE).save(tmp_path / "face.bmp")
    model = shared / "unsupported/mp_face_attention.tflite"
    lines = output_of(examples / "face_landmarks", model, tmp_path / "face.bmp").splitlines()
    centres = np.array([line.split()[1:] for line in lines], float) + FACE[:2]
    np.testing.assert_allclose(centres, [LIPS, LEFT_EYE, RIGHT_EYE, LEFT_EYE, RIGHT_EYE], atol=10)


def soft_clip_onnx(folder, limit):
    """-SoftClip(|x|), between operators of Strop's own."""
    nodes = [
        helper.make_node("Abs", ["x"], ["a"]),
        helper.make_node("SoftClip", ["a"], ["b"], "clip", domain="com.example", limit=limit),
        helper.make_node("Neg", ["b"], ["y"]),
    ]
    x, y = (helper.make_tensor_value_info(name, onnx.TensorProto.FLOAT, ["n"]) for name in "xy")
    opsets = [helper.make_opsetid("", 17), helper.make_opsetid("com.example", 1)]
    model = helper.make_model(helper.make_graph(nodes, "clip", [x], [y]), opset_imports=opsets)
    onnx.save(model, folder / "clip.onnx")
    return folder / "clip.onnx"


def soft_clip_tflite(folder, limit):
    model = tflite_models.Model()
    values = model.add("ABS", [model.input(np.zeros(1, np.float32), dynamic=True)])
    values = model.add("SoftClip", values, bytes(flexbuffers.Dumps({"limit": limit})))
    return model.save(folder / "clip.tflite", model.add("NEG", values))


@pytest.mark.parametrize("write_model", [soft_clip_onnx, soft_clip_tflite])
class TestCustomOperator:
    def test_computes_with_the_option(self, examples, tmp_path, write_model):
        x = np.array([-1, 0.25, 40])
        y = output_of(examples / "custom_operator", write_model(tmp_path, 2.5), *x).split()
        np.testing.assert_allclose(np.array(y, float), -2.5 * np.tanh(abs(x) / 2.5), rtol=1e-5)

    def test_refuses_a_bad_option(self, examples, tmp_path, write_model):
        error = error_of(examples / "custom_operator", write_model(tmp_path, -1.0), "1")
        assert "SoftClip: its limit must be positive" in error

    def test_is_named_where_it_is_missing(self, strop, tmp_path, write_model):
        assert "SoftClip" in strop.fails("inspect", write_model(tmp_path, 1.0))
