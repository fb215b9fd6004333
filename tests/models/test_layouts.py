"""Where the layout pass puts its conversions."""

import platform

import pytest


@pytest.mark.parametrize(("layout", "name"), [("blocked", "nChw"), ("channels-last", "nhwc")])
def test_conversions_stand_exactly_at_the_borders(strop, shared, layout, name):
    model = shared / "cases/layout_boundaries/model.onnx"
    if layout == "blocked":
        on_onednn = strop.json("inspect", model, "--backend", "onednn")
        kernels = {node["kernel"] for node in on_onednn["nodes"]}
        if "onednn.Conv" not in kernels or platform.machine() != "x86_64":
            pytest.skip("only oneDNN on x86-64 has kernels for blocked layouts")

    nodes = strop.json("inspect", model, "--layout", layout)["nodes"]
    inside = [node["op"] for node in nodes if name in node["layout"]]
    conversions = [node for node in nodes if node["op"] == "ConvertLayout"]
    assert [op for op in inside if op != "ConvertLayout"] == ["Conv", "Conv", "MaxPool", "Conv"]
    # The input, the sum that Flatten reads, and the output.
    assert [node["name"].split()[0] for node in conversions] == ["x", "s", "y"]
    assert [node["layout"][:4] for node in conversions] == [name, "nchw", "nchw"]
