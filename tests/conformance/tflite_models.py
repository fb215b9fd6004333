"""Writes small .tflite files, and runs them on LiteRT."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from itertools import zip_longest
from pathlib import Path
from typing import Any

import flatbuffers
import numpy as np
from ai_edge_litert import schema_py_generated as schema
from ai_edge_litert.interpreter import Interpreter, OpResolverType
from numpy.typing import ArrayLike, DTypeLike, NDArray

Array = NDArray[Any]

BUILTINS = {name: code for name, code in vars(schema.BuiltinOperator).items() if name.isupper()}
FORMAT_VERSION = 3
# LiteRT has withdrawn the first version of these.
OLDEST_VERSIONS = {"BROADCAST_TO": 2}
OMITTED = -1
DYNAMIC = -1
ROUNDING = 1e-5
# The element type of a tensor that names a variable.
HANDLE = np.void


@dataclass
class Options:
    """An operator's option table, by the name that LiteRT gives it less "Options"."""

    table: str
    fields: dict[str, Any]


@dataclass
class Scale:
    """real = step * (stored - zero), with one step, or one for each index of `axis`."""

    steps: ArrayLike
    zero: int = 0
    axis: int = 0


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

    def __init__(self, beside: "Model | None" = None) -> None:
        """The first subgraph of a new file, or one more in the file of `beside`."""
        self.graph = filled("SubGraph", tensors=[], inputs=[], outputs=[], operators=[])
        self.root: Any = (
            beside.root
            if beside
            else filled(
                "Model",
                version=FORMAT_VERSION,
                operatorCodes=[],
                subgraphs=[],
                buffers=[filled("Buffer")],
            )
        )
        self.number = len(self.root.subgraphs)
        self.root.subgraphs.append(self.graph)

    def tensor(
        self,
        dtype: DTypeLike,
        shape: Sequence[int] = (),
        scale: Scale | None = None,
        **fields: object,
    ) -> int:
        index = len(self.graph.tensors)
        if scale:
            steps = np.ravel(scale.steps).tolist()
            fields["quantization"] = filled(
                "QuantizationParameters",
                scale=steps,
                zeroPoint=[scale.zero] * len(steps),
                quantizedDimension=scale.axis,
            )
        element = getattr(
            schema.TensorType, "RESOURCE" if dtype is HANDLE else np.dtype(dtype).name.upper()
        )
        self.graph.tensors.append(
            filled("Tensor", name=f"t{index}", type=element, shape=list(shape), **fields)
        )
        return index

    def input(self, like: Array, dynamic: bool = False, scale: Scale | None = None) -> int:
        """A dynamic input suggests only its true last size, which convolution groups need."""
        if dynamic:
            shape = [1] * (like.ndim - 1) + list(like.shape[-1:])
            index = self.tensor(like.dtype, shape, scale, shapeSignature=[DYNAMIC] * like.ndim)
        else:
            index = self.tensor(like.dtype, like.shape, scale)
        self.graph.inputs.append(index)
        return index

    def constant(self, value: Array, scale: Scale | None = None, int4: bool = False) -> int:
        data: Array = np.frombuffer(value.tobytes(), np.uint8)
        index = self.tensor(value.dtype, value.shape, scale, buffer=len(self.root.buffers))
        if int4:
            halves = np.pad(data & 15, (0, data.size % 2))
            data = halves[::2] | halves[1::2] << 4
            self.graph.tensors[index].type = schema.TensorType.INT4
        self.root.buffers.append(filled("Buffer", data=data))
        return index

    def add(
        self,
        op: str,
        inputs: Sequence[int],
        settings: Options | bytes | None = None,
        types: Sequence[DTypeLike] = (np.float32,),
        scales: Sequence[Scale] = (),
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
        outputs = [self.tensor(dtype, (), scale) for dtype, scale in zip_longest(types, scales)]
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
        return write_model(self.root, path)


def write_model(root: schema.ModelT, path: Path) -> Path:
    builder = flatbuffers.Builder()
    builder.Finish(root.Pack(builder), file_identifier=b"TFL3")
    path.write_bytes(builder.Output())
    return path


def open_litert(path: Path, reference: bool = True) -> Interpreter:
    """On the reference kernels, or else the optimized ones."""
    kernels = "BUILTIN_REF" if reference else "BUILTIN_WITHOUT_DEFAULT_DELEGATES"
    return Interpreter(str(path), experimental_op_resolver_type=OpResolverType[kernels])


def invoke(interpreter: Interpreter, inputs: Sequence[Array]) -> list[Array]:
    for port, value in zip(interpreter.get_input_details(), inputs, strict=True):
        interpreter.set_tensor(port["index"], value)
    interpreter.invoke()
    return [
        # LiteRT does not hand out empty tensors.
        interpreter.get_tensor(port["index"])
        if port["shape"].all()
        else np.zeros(port["shape"], port["dtype"])
        for port in interpreter.get_output_details()
    ]


def start_litert(path: Path, inputs: Iterable[Array], reference: bool = True) -> Interpreter:
    """An interpreter that is ready for inputs of these shapes."""
    interpreter = open_litert(path, reference)
    for port, value in zip(interpreter.get_input_details(), inputs, strict=True):
        interpreter.resize_tensor_input(port["index"], value.shape)
    interpreter.allocate_tensors()
    return interpreter


def run_litert(path: Path, inputs: Sequence[Array], reference: bool = True) -> list[Array]:
    return invoke(start_litert(path, inputs, reference), inputs)


def as_pairs(arrays: Iterable[Array]) -> list[Array]:
    """Complex numbers as Strop holds them."""
    return [np.stack([x.real, x.imag], -1) if x.dtype.kind == "c" else x for x in arrays]


def assert_same(actual: Sequence[Array], expected: Sequence[Array], slack: ArrayLike = 0) -> None:
    """Floats may differ by the rounding of a short sum; all else is exact.

    `slack` is what else may part two values because LiteRT rounds to integers in its own way: one
    number, or one for each output. Most floats must do without it.
    """
    assert [(x.dtype, x.shape) for x in actual] == [(x.dtype, x.shape) for x in expected]
    limits = np.broadcast_to(slack, len(actual))
    for got, wanted, limit in zip(actual, expected, limits, strict=True):
        if wanted.dtype.kind == "f":
            np.testing.assert_allclose(got, wanted, rtol=ROUNDING, atol=ROUNDING + limit)
            assert not limit or np.isclose(got, wanted, ROUNDING, ROUNDING).mean() > 0.5
        elif limit:
            np.testing.assert_allclose(got, wanted, rtol=0, atol=limit)
        else:
            np.testing.assert_array_equal(got, wanted)
