from collections.abc import Callable, Sequence
from typing import Any, TypedDict, type_check_only

import numpy as np
from numpy.typing import ArrayLike, NDArray

@type_check_only
class PortFields(TypedDict):
    name: str
    alias: str
    type: str
    shape: list[int] | None
    size_names: list[str]
    scales: list[float]
    zero_points: list[int]
    axis: int
    mean: list[float]
    deviation: list[float]
    labels: list[str]

@type_check_only
class TensorFields(TypedDict):
    name: str
    dtype: np.dtype[Any]
    shape: list[int]
    shape_signature: list[int]
    scales: list[float]
    zero_points: list[int]
    axis: int

class Interpreter:
    def __init__(
        self,
        content: bytes,
        path: bytes,
        threads: int,
        backend: str,
        dtype_of: Callable[[str, str], np.dtype[Any]],
        /,
    ) -> None: ...
    def signatures(self) -> list[tuple[str, int, dict[str, int], dict[str, int]]]: ...
    def inputs(self, subgraph: int, /) -> list[int]: ...
    def outputs(self, subgraph: int, /) -> list[int]: ...
    def describe(self, subgraph: int, index: int, /) -> TensorFields: ...
    def resize(self, subgraph: int, index: int, shape: Sequence[int], strict: bool, /) -> None: ...
    def allocate(self, subgraph: int, /) -> None: ...
    def invoke(self, subgraph: int, /) -> None: ...
    def reset_variable_tensors(self) -> None: ...
    def set(self, subgraph: int, index: int, value: object, /) -> bool: ...
    def get(self, subgraph: int, index: int, /) -> NDArray[Any]: ...
    def view(self, subgraph: int, index: int, /) -> NDArray[Any]: ...

class Session:
    def clone(self) -> Session: ...
    def signatures(self) -> list[tuple[str, list[PortFields], list[PortFields]]]: ...
    def outlines(
        self,
    ) -> list[tuple[str, list[tuple[str, str, str]], list[tuple[str, str, str]]]]: ...
    def metadata(self) -> dict[str, str]: ...
    def source_json(self) -> str: ...
    def cancel(self) -> None: ...
    def keep_state(self, signature: int, output: int, input: int, /) -> None: ...
    def kept(self, signature: int, /) -> list[tuple[int, int]]: ...
    def read_state(self, signature: int, input: int, dtype: np.dtype[Any], /) -> NDArray[Any]: ...
    def set_state(
        self, signature: int, input: int, array: NDArray[Any], dtype: np.dtype[Any], /
    ) -> None: ...
    def reset_state(self) -> None: ...
    def release_memory(self) -> None: ...

class Caller:
    def __init__(
        self,
        session: Session,
        signature: int,
        input_dtypes: tuple[np.dtype[Any], ...],
        output_dtypes: tuple[np.dtype[Any], ...],
        positions: dict[str, int],
        arrange: Callable[[tuple[object, ...], dict[str, object]], Sequence[NDArray[Any]]],
        /,
    ) -> None: ...
    def __call__(self, /, *args: ArrayLike, **kwargs: ArrayLike) -> tuple[NDArray[Any], ...]: ...
    def _run_into(
        self,
        targets: list[NDArray[Any] | None],
        args: tuple[ArrayLike, ...],
        kwargs: dict[str, ArrayLike],
        /,
    ) -> tuple[NDArray[Any], ...]: ...
    def _profile(self, args: tuple[ArrayLike, ...], kwargs: dict[str, ArrayLike], /) -> str: ...
    def _inspect(self, args: tuple[ArrayLike, ...], kwargs: dict[str, ArrayLike], /) -> str: ...

class Conversion:
    def __init__(
        self,
        quantize: str | None,
        keep_float: Sequence[str],
        weights: str | None,
        tune_seconds: float | None,
        targets: Sequence[str],
        /,
    ) -> None: ...
    def run(
        self,
        source: Session,
        signature: int,
        path: bytes,
        inputs: list[NDArray[Any]],
        samples: list[list[NDArray[Any]]],
        progress: Callable[[str, int, int], None],
        /,
    ) -> str: ...

def ruined_outputs(report: str, /) -> list[str]: ...
def issue_warnings(stack_level: int, /) -> None: ...
def announce_model(peer: str, path: bytes, size: int, /) -> None: ...
def version() -> str: ...
def load(
    source: bytes,
    is_content: bool,
    threads: int,
    backend: str,
    precision: str,
    optimize: bool,
    shapes: Sequence[tuple[str, Sequence[int]]],
    tuning_cache: bytes,
    memory_limit: int,
    time_limit: float,
    copy_file: bool | None,
    verify_weights: bool | None,
    keep_file: bool,
    /,
) -> Session: ...
