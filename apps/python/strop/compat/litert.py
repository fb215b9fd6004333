"""Stands in for `ai_edge_litert.interpreter` and `tflite_runtime.interpreter`.

LiteRT's rules are in the C++ interpreter that the C library uses too. This adds the Python forms.
"""

import os
import struct
import warnings
from collections.abc import Callable, Mapping, Sequence
from enum import Enum
from pathlib import Path
from typing import Any, NoReturn, SupportsIndex

import numpy as np
from numpy.typing import ArrayLike, NDArray

from strop import _native
from strop._arguments import conform, dtype_named, listed
from strop._errors import Error, InterpreterError, StropWarning, UnsupportedError
from strop._model import FileName
from strop._ports import Port

__all__ = [
    "Delegate",
    "Interpreter",
    "InterpreterWithCustomOps",
    "OpResolverType",
    "SignatureRunner",
    "load_delegate",
]

Details = dict[str, Any]

# What an Interpreter's own methods run.
MAIN_SUBGRAPH = 0
INT32_END = 1 << 31


class OpResolverType(Enum):
    AUTO = 0
    BUILTIN = 1
    BUILTIN_REF = 2
    BUILTIN_WITHOUT_DEFAULT_DELEGATES = 3


class DelegateError(InterpreterError, OSError):
    """LiteRT raises an OSError for a missing library, and a ValueError for a missing device."""


class Delegate:
    """Cannot be made, so that an app falls back to the CPU as it would without the device."""

    def __init__(self, library: str, options: Mapping[str, object] | None = None) -> None:
        raise DelegateError(
            f"Delegate and load_delegate cannot load {library}: "
            "Strop runs on the CPU, without delegates"
        )


def load_delegate(library: str, options: Mapping[str, object] | None = None) -> Delegate:
    """Always raises an error that is both a ValueError and an OSError."""
    return Delegate(library, options)


def tensor_dtype(type_name: str, tensor_name: str) -> np.dtype[Any]:
    return dtype_named(type_name.lower(), repr(tensor_name))


def count_subgraphs(content: bytes) -> int | None:
    """Reads the third field of a .tflite file's root table. The file has been verified."""
    if content[4:8] != b"TFL3":
        return None

    def read(code: str, offset: int) -> int:
        return int(struct.unpack_from(f"<{code}", content, offset)[0])

    table = read("I", 0)
    # A table's list of offsets has two sizes before those of its fields.
    field = table + read("H", table - read("i", table) + 8)
    return read("I", field + read("I", field))


def out_of_reach(method: str, what: str) -> NoReturn:
    raise InterpreterError(f"{method} is not available: Strop does not keep LiteRT's {what}")


class SomeTensorDetails(list[Details]):
    """A list that is subscripted by tensor index, as LiteRT's list of every tensor is."""

    def __getitem__(self, place: SupportsIndex | slice) -> Any:  # noqa: ANN401
        if isinstance(place, slice) or place.__index__() < 0:
            return super().__getitem__(place)
        for details in self:
            if details["index"] == place:
                return details
        raise InterpreterError(
            f"no input or output has the index {place}, and only those are listed"
        )


class SignatureRunner:
    """Calls one signature with arrays by its own names, resizing its inputs to fit them."""

    def __init__(
        self, interpreter: "Interpreter | None" = None, signature_key: str | None = None
    ) -> None:
        if interpreter is None:
            raise InterpreterError("a SignatureRunner needs an interpreter")
        signatures = interpreter._signatures
        if not signature_key or signature_key not in signatures:
            raise InterpreterError(
                f"there is no signature {signature_key!r}; the model's are {listed(signatures)}"
            )
        self._interpreter = interpreter
        self._signature_key = signature_key
        self._subgraph_index, self._inputs, self._outputs = signatures[signature_key]

    def __call__(self, /, **kwargs: ArrayLike) -> dict[str, NDArray[Any]]:
        if kwargs.keys() != self._inputs.keys():
            raise InterpreterError(
                f"signature {self._signature_key!r} takes {listed(self._inputs)}, "
                f"but is given {listed(kwargs)}"
            )
        interpreter, subgraph = self._interpreter, self._subgraph_index
        native = interpreter._native
        # Converted first, since a resize resets the variable tensors even if the call then fails.
        arrays = [
            (index, interpreter._conform(subgraph, index, kwargs[name]))
            for name, index in self._inputs.items()
        ]
        for index, array in arrays:
            native.resize(subgraph, index, array.shape, False)
        native.allocate(subgraph)
        for index, array in arrays:
            native.set(subgraph, index, array)
        native.invoke(subgraph)
        return {name: interpreter.get_tensor(i, subgraph) for name, i in self._outputs.items()}

    def get_input_details(self) -> dict[str, Details]:
        return self._details(self._inputs)

    def get_output_details(self) -> dict[str, Details]:
        return self._details(self._outputs)

    def _details(self, indices: dict[str, int]) -> dict[str, Details]:
        describe = self._interpreter._get_tensor_details
        return {name: describe(index, self._subgraph_index) for name, index in indices.items()}


class Interpreter:
    """Stands in for LiteRT's Interpreter. Like that, it is for one thread at a time."""

    def __init__(
        self,
        model_path: FileName | None = None,
        model_content: bytes | bytearray | memoryview | None = None,
        experimental_delegates: Sequence[object] | None = None,
        num_threads: int | None = None,
        experimental_op_resolver_type: OpResolverType = OpResolverType.AUTO,
        experimental_preserve_all_tensors: bool = False,
        experimental_disable_delegate_clustering: bool = False,
        experimental_default_delegate_latest_features: bool = False,
        experimental_compress_quantization_zero_points: bool = False,
        experimental_disable_delegate_node_fusion: bool = False,
        experimental_force_delegate_node_profiling: bool = False,
    ) -> None:
        if bool(model_path) == bool(model_content):
            raise InterpreterError("give either model_path or model_content")
        threads = 1 if num_threads is None else num_threads
        if not isinstance(threads, int | np.integer) or not 1 <= threads < INT32_END:
            raise InterpreterError(f"num_threads is {threads!r}, but must be a positive integer")
        if not isinstance(experimental_op_resolver_type, OpResolverType):
            raise InterpreterError(f"{experimental_op_resolver_type!r} is not an OpResolverType")
        if experimental_preserve_all_tensors:
            raise UnsupportedError(
                "experimental_preserve_all_tensors is not available: "
                "Strop keeps no tensors but the inputs and outputs"
            )
        if experimental_delegates:
            warnings.warn("Strop runs on the CPU, without delegates", StropWarning, stacklevel=2)
        reference = experimental_op_resolver_type is OpResolverType.BUILTIN_REF
        path = os.fsencode(model_path or "")
        try:
            # A resize may load the model again, when its file has changed or gone.
            content = Path(os.fsdecode(path)).read_bytes() if path else bytes(model_content or b"")
            backend = "reference" if reference else "auto"
            self._native = _native.Interpreter(content, path, threads, backend, tensor_dtype)
        except (Error, OSError) as error:
            raise InterpreterError(f"{model_path}: {error}" if path else str(error)) from error
        self._content = content
        self._compresses_zero_points = experimental_compress_quantization_zero_points
        self._signatures = {
            key: (subgraph, inputs, outputs)
            for key, subgraph, inputs, outputs in self._native.signatures()
        }
        # By subgraph and index, for each input that a value has been converted for.
        self._ports: dict[tuple[int, int], Port] = {}

    @property
    def experimental_compress_quantization_zero_points(self) -> bool:
        return self._compresses_zero_points

    def num_subgraphs(self) -> int:
        """A file of another format has only those that signatures run."""
        last = max((subgraph for subgraph, _, _ in self._signatures.values()), default=0)
        return count_subgraphs(self._content) or last + 1

    def get_input_details(self) -> list[Details]:
        return [self._get_tensor_details(i) for i in self._native.inputs(MAIN_SUBGRAPH)]

    def get_output_details(self) -> list[Details]:
        return [self._get_tensor_details(i) for i in self._native.outputs(MAIN_SUBGRAPH)]

    def get_tensor_details(self, subgraph_index: int = 0) -> list[Details]:
        """Lists only inputs and outputs. The optimizer has merged or removed the other tensors."""
        native = self._native
        indices = sorted({*native.inputs(subgraph_index), *native.outputs(subgraph_index)})
        details = [self._get_tensor_details(index, subgraph_index) for index in indices]
        return details if indices == list(range(len(indices))) else SomeTensorDetails(details)

    def resize_tensor_input(
        self, input_index: int, tensor_size: Sequence[int], strict: bool = False
    ) -> None:
        """With `strict`, only the file's dynamic dimensions may change."""
        shape = np.array(tensor_size, np.int64, ndmin=1)
        if shape.ndim > 1:
            raise InterpreterError(f"tensor_size must be a list of sizes, not {tensor_size!r}")
        self._native.resize(MAIN_SUBGRAPH, input_index, shape.tolist(), bool(strict))

    def allocate_tensors(self) -> None:
        """After a resize, this resets the variable tensors."""
        self._native.allocate(MAIN_SUBGRAPH)

    def set_tensor(self, tensor_index: int, value: ArrayLike) -> None:
        if not self._native.set(MAIN_SUBGRAPH, tensor_index, value):
            array = self._conform(MAIN_SUBGRAPH, tensor_index, value)
            self._native.set(MAIN_SUBGRAPH, tensor_index, array)

    def get_tensor(self, tensor_index: int, subgraph_index: int = 0) -> NDArray[Any]:
        """Returns a copy. As in LiteRT, a tensor with no axes is one of NumPy's scalars."""
        array = self._native.get(subgraph_index, tensor_index)
        return array if array.ndim else array[()]

    def tensor(self, tensor_index: int) -> Callable[[], NDArray[Any]]:
        """Returns a function that gives the tensor's memory as it is then, without a copy."""

        def view() -> NDArray[Any]:
            array = self._native.view(MAIN_SUBGRAPH, tensor_index)
            return array if array.ndim else array[()]

        return view

    def invoke(self) -> None:
        self._native.invoke(MAIN_SUBGRAPH)

    def reset_all_variables(self) -> None:
        """Resets the variable tensors, and no resource variables."""
        self._native.reset_variable_tensors()

    def get_signature_list(self) -> dict[str, dict[str, list[str]]]:
        return {
            key: {"inputs": list(inputs), "outputs": list(outputs)}
            for key, (_, inputs, outputs) in self._signatures.items()
        }

    def get_signature_runner(self, signature_key: str | None = None) -> SignatureRunner:
        """The key may be left out if there is exactly one."""
        if signature_key is None and len(self._signatures) == 1:
            (signature_key,) = self._signatures
        return SignatureRunner(self, signature_key)

    def _conform(self, subgraph: int, index: int, value: ArrayLike) -> NDArray[Any]:
        port = self._ports.get((subgraph, index))
        if port is None:
            fields = self._native.describe(subgraph, index)
            port = self._ports[subgraph, index] = Port(
                name=fields["name"],
                alias=None,
                dtype=fields["dtype"],
                shape=None,
                quantization=None,
                normalization=None,
                labels=(),
            )
        if type(value) is np.ndarray and value.dtype is port.dtype and value.flags.carray:
            return value
        try:
            return conform(value, port)
        except Error as error:
            raise InterpreterError(str(error)) from error

    # The rest is private in LiteRT too, but apps use it.

    def _get_full_signature_list(self) -> dict[str, dict[str, dict[str, int]]]:
        return {
            key: {"inputs": dict(inputs), "outputs": dict(outputs)}
            for key, (_, inputs, outputs) in self._signatures.items()
        }

    def _get_tensor_details(self, tensor_index: int, subgraph_index: int = 0) -> Details:
        fields = self._native.describe(subgraph_index, tensor_index)
        scales, zero_points = fields["scales"], fields["zero_points"]
        if self._compresses_zero_points and len(set(zero_points)) == 1:
            zero_points = zero_points[:1]
        return {
            "name": fields["name"],
            "index": int(tensor_index),
            "shape": np.array(fields["shape"], np.int32),
            "shape_signature": np.array(fields["shape_signature"] or fields["shape"], np.int32),
            "dtype": fields["dtype"].type,
            "quantization": (scales[0], zero_points[0]) if len(scales) == 1 else (0.0, 0),
            "quantization_parameters": {
                "scales": np.array(scales, np.float32),
                "zero_points": np.array(zero_points, np.int32),
                "quantized_dimension": fields["axis"],
                "block_size": 0,
            },
            "sparsity_parameters": {},
        }

    def _get_op_details(self, op_index: int) -> NoReturn:
        out_of_reach("_get_op_details", "operators")

    def _get_ops_details(self) -> NoReturn:
        out_of_reach("_get_ops_details", "operators")

    def _native_handle(self) -> NoReturn:
        out_of_reach("_native_handle", "C++ interpreter")

    def _safe_to_run(self) -> bool:
        """A view from tensor() stays valid here, since it stops its tensor from being resized."""
        return True

    def _ensure_safe(self) -> None:
        pass


class InterpreterWithCustomOps(Interpreter):
    """Runs a model whose custom operators Strop has itself. The error for any other names it."""

    def __init__(
        self,
        custom_op_registerers: Sequence[str | Callable[[int], object]] | None = None,
        **kwargs: Any,  # noqa: ANN401
    ) -> None:
        if custom_op_registerers:
            warnings.warn(
                "Strop runs only its own operators, and leaves out custom_op_registerers",
                StropWarning,
                stacklevel=2,
            )
        super().__init__(**kwargs)
