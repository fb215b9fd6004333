"""The inputs and outputs of a subgraph, numbered and described as LiteRT has them."""

from collections.abc import Sequence
from dataclasses import replace
from operator import index as to_index
from typing import TYPE_CHECKING, Any
from weakref import WeakSet

import numpy as np
from numpy.typing import ArrayLike, NDArray

from strop._arguments import conform
from strop._ports import Port, Quantization
from strop.compat._litert_model import InterpreterError, ResizableModel, Shape, fits

if TYPE_CHECKING:
    from strop._native import SubgraphFields, TensorFields

Details = dict[str, Any]

DYNAMIC = -1
# Beyond any file's own indices.
FIRST_MADE_UP_INDEX = 1 << 30


def made_up_source(model: ResizableModel, number: int) -> "SubgraphFields":
    """For a model that does not say how a .tflite file numbered its tensors.

    An index that a script has hard-coded is then refused, not taken for another tensor. Only a lone
    input cannot be mistaken.
    """

    def tensors(
        ports: Sequence[Port], shapes: Sequence[Sequence[int] | None], first: int
    ) -> "list[TensorFields]":
        described: list[TensorFields] = []
        for index, (port, shape) in enumerate(zip(ports, shapes, strict=True), first):
            sizes = [size if isinstance(size, int) else DYNAMIC for size in port.shape or ()]
            described.append(
                {
                    "index": index,
                    "name": port.name,
                    "shape": [abs(size) for size in sizes] if shape is None else list(shape),
                    "shape_signature": sizes if DYNAMIC in sizes else [],
                    "scales": [],
                    "zero_points": [],
                    "axis": 0,
                    "is_complex": False,
                    "is_variable": False,
                }
            )
        return described

    def aliases(ports: Sequence[Port], first: int) -> dict[str, int]:
        return {port.alias: index for index, port in enumerate(ports, first) if port.alias}

    inputs, outputs = model.inputs[number], model.outputs[number]
    first_input = 0 if len(inputs) == 1 else FIRST_MADE_UP_INDEX
    first_output = FIRST_MADE_UP_INDEX + len(inputs)
    return {
        "index": number,
        "inputs": tensors(inputs, model.suggested_shapes[number], first_input),
        "outputs": tensors(outputs, [None] * len(outputs), first_output),
        "position": number if model.names[number] else None,
        "input_aliases": aliases(inputs, first_input),
        "output_aliases": aliases(outputs, first_output),
    }


class Loan:
    """Lends an array's memory, and lives for as long as any view of it does."""

    def __init__(self, array: NDArray[Any]) -> None:
        self.array = array
        self.__array_interface__ = array.__array_interface__


class Tensor:
    """The graph holds complex numbers as pairs on a last axis. Here they are whole."""

    def __init__(self, port: Port, fields: "TensorFields") -> None:
        self.index = fields["index"]
        self.name = fields["name"]
        self.shape = tuple(fields["shape"])
        self.shape_signature = tuple(fields["shape_signature"])
        self.is_variable = fields["is_variable"]
        self.quantization = port.quantization or Quantization((), (), None)
        if fields["scales"]:
            scales = tuple(fields["scales"])
            zero_points = tuple(fields["zero_points"]) or (0,) * len(scales)
            self.quantization = Quantization(scales, zero_points, fields["axis"])
        self.pair_axis = (2,) if fields["is_complex"] else ()
        self.stored_dtype = port.dtype
        self.dtype = np.result_type(port.dtype, np.complex64) if self.pair_axis else port.dtype
        self._port = replace(port, dtype=self.dtype)
        self._value: NDArray[Any] | None = None
        self._loans: WeakSet[Loan] = WeakSet()
        # LiteRT has changed this input in place, and Strop has not.
        self.outdated = False

    def details(self) -> Details:
        scales, zero_points = self.quantization.scales, self.quantization.zero_points
        return {
            "name": self.name,
            "index": self.index,
            "shape": np.array(self.shape, np.int32),
            "shape_signature": np.array(self.shape_signature or self.shape, np.int32),
            "dtype": self.dtype.type,
            "quantization": (scales[0], zero_points[0]) if len(scales) == 1 else (0.0, 0),
            "quantization_parameters": {
                "scales": np.array(scales, np.float32),
                "zero_points": np.array(zero_points, np.int32),
                "quantized_dimension": self.quantization.axis or 0,
                "block_size": 0,
            },
            "sparsity_parameters": {},
        }

    def value(self) -> NDArray[Any]:
        if self.outdated:
            raise InterpreterError(
                f"input {self.name!r} is marked as a variable, and Strop does not change inputs: "
                "call set_tensor() after each run"
            )
        return self._memory()

    def view(self) -> NDArray[Any]:
        loan = Loan(self.value())
        self._loans.add(loan)
        return np.asarray(loan).view(self.dtype)

    def conform(self, value: ArrayLike) -> NDArray[Any]:
        return conform(value, self._port)

    def write(self, value: ArrayLike) -> None:
        array = self.conform(value)
        if array.shape != self.shape:
            raise InterpreterError(
                f"input {self.name!r} has the shape {self.shape}, but is given {array.shape}; "
                "resize_tensor_input() changes it"
            )
        self._memory()[...] = array
        self.outdated = False

    def resize(self, shape: Shape) -> None:
        if shape == self.shape:
            return
        if self._loans:
            raise InterpreterError(
                f"{self.name!r} cannot change its shape while a view from tensor() is alive: "
                "keep the function that tensor() returns, not its result"
            )
        self.shape, self._value, self.outdated = shape, None, False

    def allocate(self) -> None:
        if self._value is None:
            self._value = np.zeros(self.shape, self.dtype)

    def reset(self) -> None:
        if self.is_variable and self._value is not None:
            zero_points = self.quantization.zero_points
            self._value.fill(zero_points[0] if self.dtype == np.int8 and zero_points else 0)
            self.outdated = False

    def as_argument(self) -> NDArray[Any]:
        value = self.value()
        return value[..., np.newaxis].view(self.stored_dtype) if self.pair_axis else value

    def take_result(self, result: NDArray[Any]) -> None:
        if self.pair_axis:
            result = result.view(self.dtype)[..., 0]
        self.resize(result.shape)
        if self._loans:
            self._memory()[...] = result
        else:
            self._value = result

    def _memory(self) -> NDArray[Any]:
        if self._value is None:
            raise InterpreterError(
                f"{self.name!r} has no data yet: call allocate_tensors() first, and again after a "
                "resize. An output whose size depends on data also needs invoke()"
            )
        return self._value


class Subgraph:
    """Shared by the interpreter and all signature runners that run it."""

    def __init__(self, model: ResizableModel, number: int, source: "SubgraphFields") -> None:
        self._model = model
        self._number = number
        self._index = source["index"]
        self._allocated = False
        # Planning has left the shape of an output open.
        self._shapes_pending = False
        # An output may be an input too, or be listed twice.
        self.tensors: dict[int, Tensor] = {}
        self.inputs, self.outputs = (
            [
                self.tensors.setdefault(fields["index"], Tensor(port, fields))
                for port, fields in zip(ports, described, strict=True)
            ]
            for ports, described in (
                (model.inputs[number], source["inputs"]),
                (model.outputs[number], source["outputs"]),
            )
        )
        # Converting the model may have fixed other sizes than the file's.
        inputs = zip(self.inputs, model.inputs[number], model.suggested_shapes[number], strict=True)
        for tensor, port, suggested in inputs:
            if suggested is not None and not fits(port, tensor.shape + tensor.pair_axis):
                tensor.shape = tuple(suggested[: len(suggested) - len(tensor.pair_axis)])

    def tensor(self, index: int) -> Tensor:
        if to_index(index) not in self.tensors:
            raise InterpreterError(
                f"no input or output has the index {index}, and Strop keeps no other tensors; "
                "see get_input_details() and get_output_details()"
            )
        tensor = self.tensors[to_index(index)]
        # Only a script that looks at an output before a run pays for this.
        if self._shapes_pending and tensor not in self.inputs:
            self._shapes_pending = False
            shapes = self._model.inferred_output_shapes(self._number, self._input_shapes())
            self._allocate_outputs(shapes)
        return tensor

    def input(self, index: int) -> Tensor:
        tensor = self.tensors.get(to_index(index))
        if tensor is None or tensor not in self.inputs:
            raise InterpreterError(f"no input has the index {index}; see get_input_details()")
        return tensor

    def resize(self, tensor: Tensor, shape: Shape) -> None:
        # LiteRT takes an empty tensor for one that is not allocated.
        if shape != tensor.shape or 0 in shape:
            tensor.resize(shape)
            self._allocated = self._shapes_pending = False

    def allocate(self) -> None:
        if self._allocated:
            return
        planned = self._model.output_shapes(self._number, self._input_shapes())
        self._allocate_outputs(planned)
        for tensor in self.inputs:
            tensor.allocate()
        self._allocated, self._shapes_pending = True, None in planned
        self.reset_variable_tensors()

    def reset_variable_tensors(self) -> None:
        self._model.reset_variable_tensors(self._index)
        for tensor in self.tensors.values():
            tensor.reset()

    def invoke(self) -> None:
        if not self._allocated:
            raise InterpreterError("call allocate_tensors() first, and again after a resize")
        results = self._model.run(self._number, [tensor.as_argument() for tensor in self.inputs])
        self._shapes_pending = False
        for tensor, result in zip(self.outputs, results, strict=True):
            tensor.take_result(result)
        for tensor in self.inputs:
            tensor.outdated = tensor.is_variable

    def _input_shapes(self) -> list[Shape]:
        return [tensor.shape + tensor.pair_axis for tensor in self.inputs]

    def _allocate_outputs(self, shapes: Sequence[Shape | None]) -> None:
        for tensor, shape in zip(self.outputs, shapes, strict=True):
            if shape is not None:
                tensor.resize(shape[: len(shape) - len(tensor.pair_axis)])
                tensor.allocate()
