"""Writes small .tflite files, and runs them on LiteRT."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import flatbuffers
import numpy as np
from ai_edge_litert import schema_py_generated as schema
from ai_edge_litert.interpreter import Interpreter, OpResolverType
from numpy.typing import DTypeLike, NDArray

Array = NDArray[Any]

BUILTINS = {name: code for name, code in vars(schema.BuiltinOperator).items() if name.isupper()}
FORMAT_VERSION = 3
# LiteRT has withdrawn the first version of these.
OLDEST_VERSIONS = {"BROADCAST_TO": 2}
OMITTED = -1
FREE = -1


@dataclass
class Options:
    """An operator's option table, by the name that LiteRT gives it less "Options"."""

    table: str
    fields: dict[str, Any]


def options(table: str, **fields: object) -> Options:
    return Options(table, fields)


def filled(table: str, **fields: object) -> Any:  # noqa: ANN401
    made = getattr(schema, f"{table}T")()
    for name, value in fields.items():
        assert hasattr(made, name), f"{table} has no field {name}"
        setattr(made, name, value)
    return made


class Model:
    """One subgraph. The members that add a tensor return its index."""

    def __init__(self) -> None:
        self.graph = filled("SubGraph", tensors=[], inputs=[], outputs=[], operators=[])
        self.root = filled(
            "Model",
            version=FORMAT_VERSION,
            operatorCodes=[],
            subgraphs=[self.graph],
            buffers=[filled("Buffer")],
        )

    def tensor(self, dtype: DTypeLike, shape: Sequence[int] = (), **fields: object) -> int:
        index = len(self.graph.tensors)
        element = getattr(schema.TensorType, np.dtype(dtype).name.upper())
        self.graph.tensors.append(
            filled("Tensor", name=f"t{index}", type=element, shape=list(shape), **fields)
        )
        return index

    def input(self, like: Array, free: bool = False) -> int:
        """A free input suggests only its last size rightly, as the groups of a convolution need."""
        if free:
            shape = [1] * (like.ndim - 1) + list(like.shape[-1:])
            index = self.tensor(like.dtype, shape, shapeSignature=[FREE] * like.ndim)
        else:
            index = self.tensor(like.dtype, like.shape)
        self.graph.inputs.append(index)
        return index

    def constant(self, value: Array) -> int:
        self.root.buffers.append(filled("Buffer", data=np.frombuffer(value.tobytes(), np.uint8)))
        return self.tensor(value.dtype, value.shape, buffer=len(self.root.buffers) - 1)

    def add(
        self,
        op: str,
        inputs: Sequence[int],
        settings: Options | bytes | None = None,
        types: Sequence[DTypeLike] = (np.float32,),
    ) -> list[int]:
        """A name that is not a builtin's is a custom operator's, whose settings are bytes."""
        code = BUILTINS.get(op, BUILTINS["CUSTOM"])
        self.root.operatorCodes.append(
            filled(
                "OperatorCode",
                builtinCode=code,
                version=OLDEST_VERSIONS.get(op, 1),
                deprecatedBuiltinCode=min(code, BUILTINS["PLACEHOLDER_FOR_GREATER_OP_CODES"]),
                customCode=None if op in BUILTINS else op,
            )
        )
        outputs = [self.tensor(dtype) for dtype in types]
        node = filled("Operator", inputs=list(inputs), outputs=outputs)
        node.opcodeIndex = len(self.root.operatorCodes) - 1
        if isinstance(settings, Options):
            table = f"{settings.table}Options"
            node.builtinOptionsType = getattr(schema.BuiltinOptions, table)
            node.builtinOptions = filled(table, **settings.fields)
        elif settings is not None:
            node.customOptions = list(settings)
        self.graph.operators.append(node)
        return outputs

    def save(self, path: Path, outputs: Sequence[int]) -> Path:
        self.graph.outputs = list(outputs)
        builder = flatbuffers.Builder()
        builder.Finish(self.root.Pack(builder), file_identifier=b"TFL3")
        path.write_bytes(builder.Output())
        return path


def run_litert(path: Path, inputs: Sequence[Array], reference: bool = True) -> list[Array]:
    """On the reference kernels, or else the optimized ones."""
    kernels = "BUILTIN_REF" if reference else "BUILTIN_WITHOUT_DEFAULT_DELEGATES"
    interpreter = Interpreter(str(path), experimental_op_resolver_type=OpResolverType[kernels])
    ports = interpreter.get_input_details()
    for port, value in zip(ports, inputs, strict=True):
        interpreter.resize_tensor_input(port["index"], value.shape)
    interpreter.allocate_tensors()
    for port, value in zip(ports, inputs, strict=True):
        interpreter.set_tensor(port["index"], value)
    interpreter.invoke()
    return [
        # LiteRT does not hand out empty tensors.
        interpreter.get_tensor(port["index"])
        if port["shape"].all()
        else np.zeros(port["shape"], port["dtype"])
        for port in interpreter.get_output_details()
    ]


def assert_same(actual: Sequence[Array], expected: Sequence[Array]) -> None:
    """Floats may differ by the rounding of a short sum; all else is exact."""
    assert [(x.dtype, x.shape) for x in actual] == [(x.dtype, x.shape) for x in expected]
    for got, wanted in zip(actual, expected, strict=True):
        if wanted.dtype.kind == "f":
            np.testing.assert_allclose(got, wanted, rtol=1e-5, atol=1e-5)
        else:
            np.testing.assert_array_equal(got, wanted)
