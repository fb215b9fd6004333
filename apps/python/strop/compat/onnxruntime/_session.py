"""InferenceSession."""

import os
from collections.abc import Callable, Mapping, Sequence
from functools import cache
from typing import TYPE_CHECKING, Any, NoReturn

from strop._model import Source
from strop.compat.onnxruntime._binding import IOBinding
from strop.compat.onnxruntime._description import ModelMetadata, NodeArg
from strop.compat.onnxruntime._devices import (
    CPU_PROVIDER,
    OrtEpDevice,
    OrtMemoryInfo,
    Providers,
    warn_of_other_providers,
)
from strop.compat.onnxruntime._errors import (
    UsageError,
    lacking,
)
from strop.compat.onnxruntime._loading import load
from strop.compat.onnxruntime._options import RunOptions, SessionOptions
from strop.compat.onnxruntime._runner import Feed, Runner
from strop.compat.onnxruntime._values import ElementType, OrtValue

if TYPE_CHECKING:
    from concurrent.futures import Executor


@cache
def background_threads(process: int) -> "Executor":
    """One pool for each process, since a forked child has none of its parent's threads."""
    from concurrent.futures import ThreadPoolExecutor

    return ThreadPoolExecutor(os.cpu_count(), "strop-run-async")


class InferenceSession:
    """Stands in for onnxruntime.InferenceSession. Threads that call `run` run side by side."""

    def __init__(
        self,
        path_or_bytes: Source,
        sess_options: SessionOptions | None = None,
        providers: Providers | None = None,
        provider_options: Sequence[Mapping[str, object]] | None = None,
        **kwargs: object,
    ) -> None:
        source: str | bytes
        if isinstance(path_or_bytes, str | os.PathLike):
            source = os.fsdecode(path_or_bytes)
        elif isinstance(path_or_bytes, bytes | bytearray | memoryview):
            source = bytes(path_or_bytes)
        else:
            raise TypeError(f"a model is a path or bytes, not {type(path_or_bytes).__name__}")
        warn_of_other_providers(providers)
        options = sess_options or SessionOptions()
        # Only ONNX Runtime's own private names: apps read those, and subclasses take others.
        self._sess = Runner(load(source, options), options)
        self._model_path = source if isinstance(source, str) else None
        self._model_bytes = source if isinstance(source, bytes) else None
        self._sess_options = options
        self._inputs_meta = self._sess.description.inputs
        self._outputs_meta = self._sess.description.outputs
        self._model_meta = self._sess.description.metadata
        self._providers = [CPU_PROVIDER]
        self._provider_options: dict[str, dict[str, str]] = {CPU_PROVIDER: {}}

    def get_inputs(self) -> list[NodeArg]:
        return list(self._inputs_meta)

    def get_outputs(self) -> list[NodeArg]:
        return list(self._outputs_meta)

    def get_overridable_initializers(self) -> list[NodeArg]:
        """There are none: Strop treats every initializer as a constant."""
        return []

    def get_modelmeta(self) -> ModelMetadata:
        return self._model_meta

    def get_session_options(self) -> SessionOptions:
        return self._sess_options

    def run(
        self,
        output_names: Sequence[str] | None,
        input_feed: Feed,
        run_options: RunOptions | None = None,
    ) -> list[Any]:
        """Returns the named outputs, or all of them if none is named."""
        return self._sess.run(output_names, input_feed, run_options)

    def run_with_ort_values(
        self,
        output_names: Sequence[str] | None,
        input_dict_ort_values: Mapping[str, OrtValue],
        run_options: RunOptions | None = None,
    ) -> list[OrtValue]:
        names = output_names or [output.name for output in self._sess.description.outputs]
        results = self._sess.run(names, input_dict_ort_values, run_options)
        return [
            self._sess.as_value(name, result) for name, result in zip(names, results, strict=True)
        ]

    def run_async(
        self,
        output_names: Sequence[str] | None,
        input_feed: Feed,
        callback: Callable[[list[Any], Any, str], object],
        user_data: object,
        run_options: RunOptions | None = None,
    ) -> None:
        """Another thread calls `callback(outputs, user_data, error)`, where "" is no error."""
        self._sess.require_inputs(input_feed)
        names, feed = list(output_names or ()), dict(input_feed)

        def run() -> None:
            try:
                outputs, failure = self._sess.run(names, feed, run_options), ""
            except Exception as error:
                outputs, failure = [], str(error)
            try:
                callback(outputs, user_data, failure)
            except Exception:
                # The pool would keep it in a future that nobody reads.
                import traceback

                traceback.print_exc()

        background_threads(os.getpid()).submit(run)

    def io_binding(self) -> IOBinding:
        return IOBinding(self)

    def run_with_iobinding(
        self, iobinding: IOBinding, run_options: RunOptions | None = None
    ) -> None:
        if iobinding._runner is not self._sess:
            raise UsageError("the IOBinding belongs to another session")
        iobinding._run(run_options)

    def create_ortvalue_from_shape_and_type(
        self,
        shape: Sequence[int],
        element_type: ElementType,
        device_type: str,
        device_id: int = 0,
        vendor_id: int = -1,
    ) -> OrtValue:
        return OrtValue.ortvalue_from_shape_and_type(shape, element_type, device_type)

    def run_with_ortvaluevector(self, *args: object, **kwargs: object) -> NoReturn:
        raise lacking("InferenceSession.run_with_ortvaluevector")

    # There is one provider, which has no options, no fallback and nothing to tune or capture.

    def get_providers(self) -> list[str]:
        return [CPU_PROVIDER]

    def get_provider_options(self) -> dict[str, dict[str, str]]:
        return {CPU_PROVIDER: {}}

    def set_providers(
        self,
        providers: Providers | None = None,
        provider_options: Sequence[Mapping[str, object]] | None = None,
    ) -> None:
        warn_of_other_providers(providers)

    def get_input_memory_infos(self) -> list[OrtMemoryInfo]:
        return [OrtMemoryInfo() for _ in self._sess.description.inputs]

    def get_output_memory_infos(self) -> list[OrtMemoryInfo]:
        return [OrtMemoryInfo() for _ in self._sess.description.outputs]

    def get_input_epdevices(self) -> list[OrtEpDevice]:
        return [OrtEpDevice() for _ in self._sess.description.inputs]

    def get_provider_graph_assignment_info(self) -> NoReturn:
        raise lacking("InferenceSession.get_provider_graph_assignment_info")

    def set_ep_dynamic_options(self, options: Mapping[str, str]) -> None:
        pass

    def enable_fallback(self) -> None:
        pass

    def disable_fallback(self) -> None:
        pass

    def release_captured_graph(self, graph_annotation_id: int = 0) -> None:
        pass

    def get_tuning_results(self) -> list[object]:
        return []

    def set_tuning_results(self, results: object, *, error_on_invalid: bool = False) -> None:
        pass

    # As in ONNX Runtime when profiling is off.

    def end_profiling(self) -> str:
        return ""

    def get_profiling_start_time_ns(self) -> int:
        return 0
