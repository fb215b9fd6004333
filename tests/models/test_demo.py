"""What `./dev demo` shows."""

from pathlib import Path

import onnx

from tests.models.oracle import assert_matches_onnxruntime

DEMO = Path(__file__).resolve().parents[2] / "apps/examples/demo"
MODEL = DEMO / "model.onnx"


def test_model_is_small_and_has_batch_norms_to_fold():
    assert MODEL.stat().st_size < 300_000
    assert "BatchNormalization" in {node.op_type for node in onnx.load(MODEL).graph.node}


def test_model_matches_onnxruntime(strop):
    assert_matches_onnxruntime(strop, MODEL, 1)


def test_converted_model_recognises_the_drawing(strop, tmp_path):
    converted = tmp_path / "demo.strop"
    strop.succeeds("convert", MODEL, "-o", converted)
    operators = {node["op"] for node in strop.json("inspect", converted)["nodes"]}
    assert "BatchNormalization" not in operators
    [probabilities] = strop.run_model(converted, [DEMO / "t_shirt.png"])
    assert (DEMO / "labels.txt").read_text().splitlines()[probabilities.argmax()] == "T-shirt"
