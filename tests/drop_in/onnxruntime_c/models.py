"""The models that the clients open. Their results are exact in float32, on any runtime."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np
from onnx import ModelProto, NodeProto, TensorProto, ValueInfoProto, helper, numpy_helper
from onnx.helper import make_node as node
from onnx.helper import make_tensor_value_info as port

from tests.conformance.tflite_models import Model, filled

FLOAT, INT64, BOOL = TensorProto.FLOAT, TensorProto.INT64, TensorProto.BOOL


def model_of(
    nodes: Sequence[NodeProto],
    inputs: Sequence[ValueInfoProto],
    outputs: Sequence[ValueInfoProto],
    **constants: object,
) -> ModelProto:
    tensors = [numpy_helper.from_array(np.asarray(each), name) for name, each in constants.items()]
    versions = {"": 17, "ai.onnx.ml": 3, "example": 1}
    domains = {"", *(each.domain for each in nodes)}
    return helper.make_model(
        helper.make_graph(nodes, "graph", inputs, outputs, tensors),
        ir_version=8,
        opset_imports=[helper.make_opsetid(domain, versions[domain]) for domain in domains],
    )


def arithmetic() -> ModelProto:
    """It has metadata, and dimensions that are fixed, named and neither."""
    model = model_of(
        [
            node("Add", ["x", "y"], ["sum"]),
            node("Mul", ["x", "y"], ["product"]),
            node("Shape", ["x"], ["shape"]),
        ],
        [
            port("x", FLOAT, ["batch", "width"], shape_denotation=["DATA_BATCH", ""]),
            port("y", FLOAT, [1, None], shape_denotation=["DATA_CHANNEL", ""]),
        ],
        [
            port("sum", FLOAT, ["batch", "width"]),
            port("product", FLOAT, ["batch", "width"]),
            port("shape", INT64, [2]),
        ],
    )
    model.producer_name, model.producer_version = "the producer", "2.1"
    model.domain, model.model_version, model.doc_string = "org.example", 7, "Adds and multiplies."
    model.graph.doc_string = "Three nodes."
    helper.set_model_props(model, {"sample_rate": "16000", "voice": "Zoë", "empty": ""})
    return model


def vague() -> ModelProto:
    """It declares no shape for an input, nor for an output that has a fixed one."""
    return model_of(
        [node("Neg", ["x"], ["negated"]), node("Not", ["flag"], ["opposite"])],
        [port("x", FLOAT, None), port("flag", BOOL, [2])],
        [port("negated", FLOAT, None), port("opposite", BOOL, None)],
    )


def nonzero() -> ModelProto:
    return model_of(
        [node("NonZero", ["x"], ["indices"])],
        [port("x", FLOAT, ["length"])],
        [port("indices", INT64, [1, "found"])],
    )


def recurrent() -> ModelProto:
    """`next` may share the memory of `state`, which `change` must still see unchanged."""
    return model_of(
        [node("Add", ["state", "step"], ["next"]), node("Sub", ["next", "state"], ["change"])],
        [port("state", FLOAT, [3]), port("step", FLOAT, [3])],
        [port("next", FLOAT, [3]), port("change", FLOAT, [3])],
    )


def counter() -> ModelProto:
    """It loops as often as its input says, which may be for ever."""
    body = helper.make_graph(
        [node("Identity", ["go"], ["go_on"]), node("Cos", ["before"], ["after"])],
        "body",
        [port("turn", INT64, []), port("go", BOOL, []), port("before", FLOAT, [])],
        [port("go_on", BOOL, []), port("after", FLOAT, [])],
    )
    return model_of(
        [node("Loop", ["turns", "yes", "zero"], ["last"], body=body)],
        [port("turns", INT64, [])],
        [port("last", FLOAT, [])],
        yes=True,
        zero=np.float32(0),
    )


def zipped(key_type: int, labels: Sequence[int] | Sequence[str]) -> ModelProto:
    scores = helper.make_map_type_proto(key_type, helper.make_tensor_type_proto(FLOAT, None))
    zip_map = node("ZipMap", ["y"], ["maps"], domain="ai.onnx.ml")
    attribute = "classlabels_int64s" if key_type == INT64 else "classlabels_strings"
    zip_map.attribute.append(helper.make_attribute(attribute, labels))
    return model_of(
        [node("Neg", ["x"], ["y"]), zip_map],
        [port("x", FLOAT, ["batch", 3])],
        [helper.make_value_info("maps", helper.make_sequence_type_proto(scores))],
    )


def single(operator: NodeProto, **constants: object) -> ModelProto:
    """Its constants are listed as inputs too."""
    inputs = [port(name, FLOAT, [2]) for name in ("x", *constants)]
    return model_of([operator], inputs, [port("y", FLOAT, [2])], **constants)


def write_warning_model(path: Path) -> None:
    """Strop warns of its damaged metadata. No ONNX file loads with a warning."""
    model = Model()
    outputs = model.add("NEG", [model.input(np.zeros(2, np.float32))])
    model.root.metadata = [
        filled("Metadata", name="TFLITE_METADATA", buffer=len(model.root.buffers))
    ]
    model.root.buffers.append(filled("Buffer", data=np.full(16, 255, np.uint8)))
    model.save(path, outputs)


def write_models(folder: Path) -> None:
    models = {
        "arithmetic": arithmetic(),
        "vague": vague(),
        "nonzero": nonzero(),
        "recurrent": recurrent(),
        "counter": counter(),
        "numbered": zipped(INT64, [30, -1, 4]),
        "named": zipped(TensorProto.STRING, ["dog", "cat", "eel"]),
        "defaulted": single(node("Add", ["x", "bias"], ["y"]), bias=np.ones(2, np.float32)),
        "custom": single(node("Unheard", ["x"], ["y"], domain="example")),
        "overfed": single(node("Neg", ["x", "x"], ["y"])),
    }
    for name, model in models.items():
        (folder / f"{name}.onnx").write_bytes(model.SerializeToString())
    (folder / "truncated.onnx").write_bytes(models["arithmetic"].SerializeToString()[:120])
    (folder / "text.onnx").write_text("This is no model.\n")
    write_warning_model(folder / "warning.tflite")
