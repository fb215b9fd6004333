"""The part of LiteRT's API that inference scripts use."""

import warnings
from collections.abc import Callable, Sequence
from enum import Enum
from functools import partial
from operator import index as to_index
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from strop._arguments import conform, listed
from strop._errors import Error, InvalidError, StropWarning, UnsupportedError
from strop._model import FileName, Model, Signature, Source, open_session
from strop._ports import Port, Quantization

Shape = tuple[int, ...]
Details = dict[str, Any]

# Inputs are numbered from 0, as they are in most files. Outputs start beyond any file's own
# numbers, so that one which a script has hard-coded is refused, not taken for another output.
FIRST_OUTPUT_INDEX = 1 << 30
FREE = -1


class InterpreterError(InvalidError, RuntimeError):
    """LiteRT raises a ValueError for some failures and a RuntimeError for others. This is both."""


class OpResolverType(Enum):
    AUTO = 0
    BUILTIN = 1
    BUILTIN_REF = 2
    BUILTIN_WITHOUT_DEFAULT_DELEGATES = 3


def fits(port: Port, shape: Shape) -> bool:
    if port.shape is None:
        return True
    return len(shape) == len(port.shape) and all(
        declared == size or not isinstance(declared, int)
        for declared, size in zip(port.shape, shape, strict=True)
    )


def with_free_sizes(port: Port, free: int) -> Shape:
    return tuple(size if isinstance(size, int) else free for size in port.shape or ())


def describe(port: Port, index: int, shape: Shape) -> Details:
    quantization = port.quantization or Quantization((), (), None)
    pairs = list(zip(quantization.scales, quantization.zero_points, strict=True))
    declared = with_free_sizes(port, FREE)
    return {
        "name": port.name,
        "index": index,
        "shape": np.array(shape, np.int32),
        "shape_signature": np.array(declared if FREE in declared else shape, np.int32),
        "dtype": port.dtype.type,
        "quantization": pairs[0] if len(pairs) == 1 else (0.0, 0),
        "quantization_parameters": {
            "scales": np.array(quantization.scales, np.float32),
            "zero_points": np.array(quantization.zero_points, np.int32),
            "quantized_dimension": quantization.axis or 0,
            "block_size": 0,
        },
        "sparsity_parameters": {},
    }


class ResizableModel:
    """A model that is loaded again when an input takes sizes that the file rules out."""

    def __init__(self, source: Source, threads: int, backend: str) -> None:
        self._open = partial(open_session, source, threads, backend)
        self._replaced: dict[str, Shape] = {}
        try:
            self.current = Model(self._open())
        except Error as error:
            raise InterpreterError(*error.args) from error
        # Only the descriptions, which hold no weights.
        self.declared = {
            name: (each.inputs, each.outputs) for name, each in self.current.signatures.items()
        }

    def signature_for(self, key: str, shapes: Sequence[Shape]) -> Signature:
        if not all(map(fits, self.current.signatures[key].inputs, shapes)):
            replaced = dict(self._replaced)
            for port, shape in zip(self.declared[key][0], shapes, strict=True):
                replaced.pop(port.name, None)
                if not fits(port, shape):
                    replaced[port.name] = shape
            self.current = Model(self._open(shapes=replaced))
            self._replaced = replaced
        return self.current.signatures[key]


class Tensors:
    """The shapes of one signature's inputs and outputs, as LiteRT would report them."""

    def __init__(self, model: ResizableModel, key: str) -> None:
        self.model = model
        self.key = key
        self.inputs, self.outputs = model.declared[key]
        signature = model.current.signatures[key]
        suggested = signature._session.suggested_shapes(signature._number)
        self.input_shapes = [
            with_free_sizes(port, 1) if shape is None else tuple(shape)
            for port, shape in zip(self.inputs, suggested, strict=True)
        ]
        self.output_shapes = [with_free_sizes(port, 1) for port in self.outputs]

    def prepare(self) -> None:
        try:
            signature = self.model.signature_for(self.key, self.input_shapes)
            shapes = signature._session.prepare(signature._number, self.input_shapes)
        except Error as error:
            raise InterpreterError(*error.args) from error
        for i, shape in enumerate(shapes):
            if shape is not None:
                self.output_shapes[i] = tuple(shape)

    def run(self, arrays: Sequence[NDArray[Any]]) -> tuple[NDArray[Any], ...]:
        shapes = [array.shape for array in arrays]
        try:
            results = self.model.signature_for(self.key, shapes)(*arrays)
        except Error as error:
            raise InterpreterError(*error.args) from error
        self.input_shapes = shapes
        self.output_shapes = [result.shape for result in results]
        return results

    def input_details(self) -> list[Details]:
        return [describe(port, i, self.input_shapes[i]) for i, port in enumerate(self.inputs)]

    def output_details(self) -> list[Details]:
        return [
            describe(port, FIRST_OUTPUT_INDEX + i, self.output_shapes[i])
            for i, port in enumerate(self.outputs)
        ]


def by_alias(ports: Sequence[Port]) -> dict[str, int]:
    """In LiteRT's order, which is alphabetical."""
    return dict(sorted((port.alias, i) for i, port in enumerate(ports) if port.alias))


class SignatureRunner:
    """Calls one signature with arrays by its own names, resizing its inputs to fit them."""

    def __init__(self, tensors: Tensors) -> None:
        self._tensors = tensors
        self._inputs = by_alias(tensors.inputs)
        self._outputs = by_alias(tensors.outputs)

    def __call__(self, /, **kwargs: ArrayLike) -> dict[str, NDArray[Any]]:
        ports = self._tensors.inputs
        if kwargs.keys() != self._inputs.keys():
            raise InterpreterError(
                f"signature {self._tensors.key!r} takes {listed(self._inputs)}, "
                f"but is given {listed(kwargs)}"
            )
        if unnamed := [port.name for port in ports if not port.alias]:
            raise InterpreterError(f"signature {self._tensors.key!r} leaves out {listed(unnamed)}")
        results = self._tensors.run([conform(kwargs[port.alias or ""], port) for port in ports])
        return {name: results[i] for name, i in self._outputs.items()}

    def get_input_details(self) -> dict[str, Details]:
        details = self._tensors.input_details()
        return {name: details[i] for name, i in self._inputs.items()}

    def get_output_details(self) -> dict[str, Details]:
        details = self._tensors.output_details()
        return {name: details[i] for name, i in self._outputs.items()}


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
        source: Source
        if model_path and not model_content:
            # A resize may load it again, after the working folder has changed.
            source = Path(model_path).absolute()
        elif model_content and not model_path:
            source = bytes(model_content)
        else:
            raise InterpreterError("give either model_path or model_content")
        if num_threads is not None and num_threads < 1:
            raise InterpreterError(f"num_threads is {num_threads}, but must be at least 1")
        if experimental_preserve_all_tensors:
            raise UnsupportedError("Strop keeps no tensors but the inputs and outputs")
        if experimental_delegates:
            warnings.warn("Strop runs on the CPU, without delegates", StropWarning, stacklevel=2)
        reference = experimental_op_resolver_type is OpResolverType.BUILTIN_REF
        self._model = ResizableModel(source, num_threads or 1, "reference" if reference else "auto")
        self._signatures = {key: Tensors(self._model, key) for key in self._model.declared}
        self._main = self._signatures[self._model.current.name]
        # By index. Empty until allocate_tensors().
        self._values: dict[int, NDArray[Any]] = {}

    def get_input_details(self) -> list[Details]:
        return self._main.input_details()

    def get_output_details(self) -> list[Details]:
        return self._main.output_details()

    def get_tensor_details(self) -> list[Details]:
        """Of the inputs and outputs. The optimizer has merged or removed the other tensors."""
        return self.get_input_details() + self.get_output_details()

    def resize_tensor_input(
        self, input_index: int, tensor_size: Sequence[int], strict: bool = False
    ) -> None:
        """With `strict`, only sizes that the file leaves free may change."""
        port = self._input(input_index)
        shape = tuple(np.array(tensor_size, np.int64, ndmin=1).tolist())
        if any(size < 0 for size in shape) or (strict and not fits(port, shape)):
            raise InterpreterError(
                f"input {port.name!r} of shape {with_free_sizes(port, FREE)} cannot take {shape}"
            )
        if shape != self._main.input_shapes[input_index]:
            self._main.input_shapes[input_index] = shape
            self._values = {}

    def allocate_tensors(self) -> None:
        main = self._main
        main.prepare()
        inputs = enumerate(zip(main.inputs, main.input_shapes, strict=True))
        outputs = enumerate(zip(main.outputs, main.output_shapes, strict=True), FIRST_OUTPUT_INDEX)
        values = {i: np.zeros(shape, port.dtype) for i, (port, shape) in (*inputs, *outputs)}
        # Allocating again keeps what has been set.
        self._values = values | {
            i: old for i, old in self._values.items() if old.shape == values[i].shape
        }

    def set_tensor(self, tensor_index: int, value: ArrayLike) -> None:
        port = self._input(tensor_index)
        target = self._value(tensor_index)
        array = conform(value, port)
        if array.shape != target.shape:
            raise InterpreterError(
                f"input {port.name!r} has the shape {target.shape}, but is given {array.shape}; "
                "resize_tensor_input() changes it"
            )
        target[...] = array

    def get_tensor(self, tensor_index: int) -> NDArray[Any]:
        """Returns a copy."""
        return self._value(tensor_index).copy()

    def tensor(self, tensor_index: int) -> Callable[[], NDArray[Any]]:
        """Returns a function that gives the tensor's memory as it is then, without a copy."""
        return lambda: self._value(tensor_index).view()

    def invoke(self) -> None:
        results = self._main.run([self._value(i) for i in range(len(self._main.inputs))])
        self._values.update(enumerate(results, FIRST_OUTPUT_INDEX))

    def reset_all_variables(self) -> None:
        self._model.current.reset()

    def get_signature_list(self) -> dict[str, dict[str, list[str]]]:
        return {
            key: {"inputs": list(by_alias(each.inputs)), "outputs": list(by_alias(each.outputs))}
            for key, each in self._signatures.items()
            if key
        }

    def get_signature_runner(self, signature_key: str | None = None) -> SignatureRunner:
        """The key may be left out if there is exactly one."""
        keys = list(self.get_signature_list())
        key = keys[0] if signature_key is None and len(keys) == 1 else signature_key
        if key is None or key not in keys:
            raise InterpreterError(f"there is no signature {key!r}; the model's are {listed(keys)}")
        return SignatureRunner(self._signatures[key])

    def _input(self, index: int) -> Port:
        if to_index(index) not in range(len(self._main.inputs)):
            raise InterpreterError(f"no input has the index {index}; see get_input_details()")
        return self._main.inputs[index]

    def _value(self, index: int) -> NDArray[Any]:
        if not self._values:
            raise InterpreterError("call allocate_tensors() first, and again after a resize")
        if to_index(index) not in self._values:
            raise InterpreterError(
                f"no input or output has the index {index}. Strop numbers them in its own way: "
                "take 'index' from get_input_details() or get_output_details()"
            )
        return self._values[to_index(index)]
