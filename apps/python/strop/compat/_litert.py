"""The part of LiteRT's API that inference scripts use."""

import warnings
from collections.abc import Callable, Sequence
from enum import Enum
from pathlib import Path
from typing import Any, SupportsIndex

import numpy as np
from numpy.typing import ArrayLike, NDArray

from strop._arguments import listed
from strop._errors import StropWarning, UnsupportedError
from strop._model import FileName, c_integer
from strop.compat._litert_model import InterpreterError, ResizableModel, as_interpreter_errors
from strop.compat._litert_tensors import DYNAMIC, Details, Subgraph, Tensor, made_up_source


class OpResolverType(Enum):
    AUTO = 0
    BUILTIN = 1
    BUILTIN_REF = 2
    BUILTIN_WITHOUT_DEFAULT_DELEGATES = 3


def handed_out(array: NDArray[Any]) -> NDArray[Any]:
    """LiteRT gives a tensor with no axes as one of NumPy's scalars."""
    result: NDArray[Any] = array[()] if array.ndim == 0 else array
    return result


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
        self, key: str, subgraph: Subgraph, inputs: dict[str, int], outputs: dict[str, int]
    ) -> None:
        self._key = key
        self._subgraph = subgraph
        # LiteRT's order is alphabetical.
        self._inputs = dict(sorted(inputs.items()))
        self._outputs = dict(sorted(outputs.items()))

    def __call__(self, /, **kwargs: ArrayLike) -> dict[str, NDArray[Any]]:
        if kwargs.keys() != self._inputs.keys():
            raise InterpreterError(
                f"signature {self._key!r} takes {listed(self._inputs)}, "
                f"but is given {listed(kwargs)}"
            )
        subgraph = self._subgraph
        inputs = {name: subgraph.input(self._inputs[name]) for name in kwargs}
        given = [(tensor, tensor.conform(kwargs[name])) for name, tensor in inputs.items()]
        for tensor, array in given:
            subgraph.resize(tensor, array.shape)
        subgraph.allocate()
        for tensor, array in given:
            tensor.write(array)
        subgraph.invoke()
        outputs = self._tensors(self._outputs)
        return {name: handed_out(tensor.value().copy()) for name, tensor in outputs.items()}

    def get_input_details(self) -> dict[str, Details]:
        return {name: tensor.details() for name, tensor in self._tensors(self._inputs).items()}

    def get_output_details(self) -> dict[str, Details]:
        return {name: tensor.details() for name, tensor in self._tensors(self._outputs).items()}

    def _tensors(self, indices: dict[str, int]) -> dict[str, Tensor]:
        return {name: self._subgraph.tensor(index) for name, index in indices.items()}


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
        if num_threads is not None and num_threads < 1:
            raise InterpreterError(f"num_threads is {num_threads}, but must be at least 1")
        if experimental_preserve_all_tensors:
            raise UnsupportedError("Strop keeps no tensors but the inputs and outputs")
        if experimental_delegates:
            warnings.warn("Strop runs on the CPU, without delegates", StropWarning, stacklevel=2)
        reference = experimental_op_resolver_type is OpResolverType.BUILTIN_REF
        with as_interpreter_errors(f"{model_path}: " if model_path else ""):
            # A resize may load the model again, when its file has changed or gone.
            content = Path(model_path).read_bytes() if model_path else bytes(model_content or b"")
            threads = c_integer(num_threads or 1, 32, "num_threads")
            model = ResizableModel(content, threads, "reference" if reference else "auto")
        self._model = model
        self._subgraphs: dict[int, Subgraph] = {}
        runners = {}
        for number, key in enumerate(model.names):
            source = model.sources[number]["subgraph"] or made_up_source(model, number)
            if source["index"] not in self._subgraphs:
                self._subgraphs[source["index"]] = Subgraph(model, number, source)
            if source["position"] is not None:
                aliases = source["input_aliases"], source["output_aliases"]
                subgraph = self._subgraphs[source["index"]]
                runners[source["position"]] = key, SignatureRunner(key, subgraph, *aliases)
        self._runners = dict(runners[position] for position in sorted(runners))
        self._main = self._subgraph(0)

    def get_input_details(self) -> list[Details]:
        return [tensor.details() for tensor in self._main.inputs]

    def get_output_details(self) -> list[Details]:
        return [self._main.tensor(each.index).details() for each in self._main.outputs]

    def get_tensor_details(self, subgraph_index: int = 0) -> list[Details]:
        """Lists only inputs and outputs. The optimizer has merged or removed the other tensors."""
        subgraph = self._subgraph(subgraph_index)
        indices = sorted(subgraph.tensors)
        details = [subgraph.tensor(index).details() for index in indices]
        return details if indices == list(range(len(indices))) else SomeTensorDetails(details)

    def resize_tensor_input(
        self, input_index: int, tensor_size: Sequence[int], strict: bool = False
    ) -> None:
        """With `strict`, only the file's dynamic dimensions may change."""
        tensor = self._main.input(input_index)
        shape = tuple(np.array(tensor_size, np.int64, ndmin=1).tolist())
        declared = tensor.shape_signature or tensor.shape
        keeps_fixed_sizes = len(shape) == len(declared) == len(tensor.shape) and all(
            old in (DYNAMIC, new) for old, new in zip(declared, shape, strict=True)
        )
        if any(size < 0 for size in shape) or (strict and not keeps_fixed_sizes):
            raise InterpreterError(f"input {tensor.name!r} of shape {declared} cannot take {shape}")
        self._main.resize(tensor, shape)

    def allocate_tensors(self) -> None:
        """After a resize, this resets the variable tensors."""
        self._main.allocate()

    def set_tensor(self, tensor_index: int, value: ArrayLike) -> None:
        self._main.input(tensor_index).write(value)

    def get_tensor(self, tensor_index: int, subgraph_index: int = 0) -> NDArray[Any]:
        """Returns a copy."""
        return handed_out(self._subgraph(subgraph_index).tensor(tensor_index).value().copy())

    def tensor(self, tensor_index: int) -> Callable[[], NDArray[Any]]:
        """Returns a function that gives the tensor's memory as it is then, without a copy."""

        def view() -> NDArray[Any]:
            tensor = self._main.tensor(tensor_index)
            array = tensor.view()
            # In LiteRT, writing to such an output would change the state.
            array.flags.writeable = not tensor.is_variable or tensor in self._main.inputs
            return handed_out(array)

        return view

    def invoke(self) -> None:
        self._main.invoke()

    def reset_all_variables(self) -> None:
        """Resets the variable tensors, and no resource variables."""
        self._model.reset_all_variable_tensors()
        for subgraph in self._subgraphs.values():
            subgraph.reset_variable_tensors()

    def get_signature_list(self) -> dict[str, dict[str, list[str]]]:
        return {
            key: {"inputs": list(runner._inputs), "outputs": list(runner._outputs)}
            for key, runner in self._runners.items()
        }

    def get_signature_runner(self, signature_key: str | None = None) -> SignatureRunner:
        """The key may be left out if there is exactly one."""
        keys = list(self._runners)
        key = keys[0] if signature_key is None and len(keys) == 1 else signature_key
        if not key or key not in keys:
            raise InterpreterError(f"there is no signature {key!r}; the model's are {listed(keys)}")
        return self._runners[key]

    def _subgraph(self, index: int) -> Subgraph:
        if index not in self._subgraphs:
            raise InterpreterError(f"no signature runs subgraph {index}, so it cannot be reached")
        return self._subgraphs[index]
