"""I/O binding: inputs and outputs that are given once, and read or written in place by each run."""

import math
from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray

from strop._errors import Error
from strop.compat.onnxruntime._devices import require_cpu
from strop.compat.onnxruntime._errors import UsageError
from strop.compat.onnxruntime._options import RunOptions
from strop.compat.onnxruntime._values import ElementType, OrtValue, element_dtype

if TYPE_CHECKING:
    from strop.compat.onnxruntime._session import InferenceSession


def value_at(address: int, element_type: ElementType, shape: Sequence[int]) -> OrtValue:
    import ctypes  # A small Python may have been built without it.

    dtype = element_dtype(element_type)
    size = math.prod(shape) * dtype.itemsize
    if size == 0:
        return OrtValue(np.empty(shape, dtype))
    if not address:
        raise UsageError("the buffer's address is 0")
    memory = memoryview((ctypes.c_byte * size).from_address(address))
    return OrtValue(np.frombuffer(memory, dtype).reshape(shape))


class IOBinding:
    def __init__(self, session: "InferenceSession") -> None:
        self._runner = session._sess
        self._inputs: dict[str, object] = {}
        # In the order of binding. One that the caller gave no memory has no value until a run.
        self._outputs: dict[str, OrtValue] = {}
        self._callers_own: set[str] = set()

    def bind_cpu_input(self, name: str, arr_on_cpu: NDArray[Any]) -> None:
        self._bind_input(name, arr_on_cpu)

    def bind_input(
        self,
        name: str,
        device_type: str,
        device_id: int,
        element_type: ElementType,
        shape: Sequence[int],
        buffer_ptr: int,
    ) -> None:
        require_cpu(device_type)
        self.bind_ortvalue_input(name, value_at(buffer_ptr, element_type, shape))

    def bind_ortvalue_input(self, name: str, ortvalue: OrtValue) -> None:
        self._bind_input(name, ortvalue.numpy())

    def bind_output(
        self,
        name: str,
        device_type: str = "cpu",
        device_id: int = 0,
        element_type: ElementType | None = None,
        shape: Sequence[int] | None = None,
        buffer_ptr: int | None = None,
    ) -> None:
        require_cpu(device_type)
        if buffer_ptr is None:
            self._outputs[name] = OrtValue(None)
            self._callers_own.discard(name)
        elif element_type is None or shape is None:
            raise UsageError("a buffer for an output needs an element_type and a shape")
        else:
            self.bind_ortvalue_output(name, value_at(buffer_ptr, element_type, shape))

    def bind_ortvalue_output(self, name: str, ortvalue: OrtValue) -> None:
        self._outputs[name] = OrtValue(ortvalue.numpy())
        self._callers_own.add(name)

    def get_outputs(self) -> list[OrtValue]:
        return list(self._outputs.values())

    def get_outputs_as_ortvaluevector(self) -> list[OrtValue]:
        return self.get_outputs()

    def copy_outputs_to_cpu(self) -> list[Any]:
        values = (output._value for output in self._outputs.values())
        return [None if value is None else value.copy() for value in values]

    def clear_binding_inputs(self) -> None:
        self._inputs.clear()

    def clear_binding_outputs(self) -> None:
        self._outputs.clear()
        self._callers_own.clear()

    def synchronize_inputs(self) -> None:
        """There is no device to wait for."""

    def synchronize_outputs(self) -> None:
        """There is no device to wait for."""

    def _bind_input(self, name: str, value: object) -> None:
        if name not in self._runner.input_ports:
            raise UsageError(self._runner.no_such_inputs([name]))
        self._inputs[name] = value

    def _run(self, run_options: RunOptions | None) -> None:
        if not self._outputs:
            raise UsageError("no output is bound")
        names = list(self._outputs)
        targets = {name: self._outputs[name].numpy() for name in self._callers_own}
        try:
            results = self._runner.run(names, self._inputs, run_options, targets)
        except Error as error:
            raise UsageError(str(error)) from None
        for name, result in zip(names, results, strict=True):
            earlier = self._outputs[name]._value
            if name in targets:
                if result.shape != targets[name].shape:
                    raise UsageError(
                        f"output {name!r} has the shape {result.shape}, "
                        f"but is bound to {targets[name].shape}"
                    )
            elif isinstance(earlier, np.ndarray) and earlier.shape == result.shape:
                # ONNX Runtime keeps the first run's memory, so apps hold on to that OrtValue.
                earlier[...] = result
            else:
                self._outputs[name] = self._runner.as_value(name, result)
