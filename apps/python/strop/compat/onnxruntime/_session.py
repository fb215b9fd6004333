"""InferenceSession."""

import os
import warnings
from collections.abc import Callable, Iterable, Mapping, Sequence
from functools import cache
from typing import TYPE_CHECKING, Any, NoReturn

import numpy as np
from numpy.typing import NDArray

from strop import _native
from strop._arguments import conform, listed
from strop._errors import Error, InvalidError, StropWarning
from strop._model import Model, Source, open_session
from strop.compat.onnxruntime._binding import IOBinding
from strop.compat.onnxruntime._description import Description, ModelMetadata, NodeArg
from strop.compat.onnxruntime._devices import (
    CPU_PROVIDER,
    OrtEpDevice,
    OrtMemoryInfo,
    Providers,
    warn_of_other_providers,
)
from strop.compat.onnxruntime._errors import (
    Fail,
    InvalidArgument,
    ModelLoadCanceled,
    StatusError,
    UsageError,
    as_load_error,
    as_run_error,
    lacking,
)
from strop.compat.onnxruntime._options import GraphOptimizationLevel, RunOptions, SessionOptions
from strop.compat.onnxruntime._values import ElementType, OrtValue

if TYPE_CHECKING:
    from concurrent.futures import Executor

Feed = Mapping[str, Any]

# The other entries only tune ONNX Runtime.
REFUSED_ENTRIES = (
    "ep.context_enable",
    "session.collect_node_memory_stats_to_file",
    "session.disable_cpu_ep_fallback",
    "session.model_external_initializers_file_folder_path",
)


@cache
def background_threads(process: int) -> "Executor":
    """One pool for each process, since a forked child has none of its parent's threads."""
    from concurrent.futures import ThreadPoolExecutor

    return ThreadPoolExecutor(os.cpu_count(), "strop-run-async")


def load(source: str | bytes, options: SessionOptions) -> Model:
    if options.enable_profiling:
        raise lacking("SessionOptions.enable_profiling; `strop profile` profiles a model")
    for key in REFUSED_ENTRIES:
        if options._entries.get(key, "") not in ("", "0"):
            raise lacking(f"the config entry {key}")
    optimize = (
        options.graph_optimization_level != GraphOptimizationLevel.ORT_DISABLE_ALL
        and options._entries.get("session.disable_quant_qdq") != "1"
    )
    threads = min(max(options.intra_op_num_threads, 0), os.cpu_count() or 1)
    try:
        model = Model(open_session(source, threads, optimize=optimize))
    except Error as error:
        raise as_load_error(error) from None
    if options._is_load_cancelled:
        raise ModelLoadCanceled("loading was cancelled")
    if options.optimized_model_filepath:
        warnings.warn(
            "Strop writes no optimized_model_filepath; `strop convert` saves an optimized model",
            StropWarning,
            stacklevel=3,
        )
    path, size = (os.fsencode(source), 0) if isinstance(source, str) else (b"", len(source))
    _native.announce_model("ONNX Runtime", path, size)
    return model


def zipped(keys: Sequence[int | str], values: NDArray[Any]) -> list[dict[int | str, float]]:
    """A ZipMap's result: a dictionary for each row, in the order of the keys."""
    order = sorted(range(len(keys)), key=keys.__getitem__)
    ordered = [keys[column] for column in order]
    rows = values.reshape(-1, len(keys))[:, order].tolist()
    return [dict(zip(ordered, row, strict=True)) for row in rows]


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
        self._first = model = load(source, options)
        # ONNX models have no hidden state, so any clone serves any call.
        self._idle = [model]
        self._description = Description(model, options)
        self._input_ports = {port.name: port for port in model.inputs}
        self._output_positions = {port.name: i for i, port in enumerate(model.outputs)}
        # Apps read these private attributes of ONNX Runtime's class.
        self._model_path = source if isinstance(source, str) else None
        self._model_bytes = source if isinstance(source, bytes) else None
        self._sess_options = options
        self._inputs_meta = self._description.inputs
        self._outputs_meta = self._description.outputs
        self._model_meta = self._description.metadata
        self._providers = [CPU_PROVIDER]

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
        return self._run(output_names, input_feed, run_options)

    def run_with_ort_values(
        self,
        output_names: Sequence[str] | None,
        input_dict_ort_values: Mapping[str, OrtValue],
        run_options: RunOptions | None = None,
    ) -> list[OrtValue]:
        names = output_names or [output.name for output in self._description.outputs]
        results = self._run(names, input_dict_ort_values, run_options)
        return [self._as_value(name, result) for name, result in zip(names, results, strict=True)]

    def run_async(
        self,
        output_names: Sequence[str] | None,
        input_feed: Feed,
        callback: Callable[[list[Any], Any, str], object],
        user_data: object,
        run_options: RunOptions | None = None,
    ) -> None:
        """Another thread calls `callback(outputs, user_data, error)`, where "" is no error."""
        self._require_inputs(input_feed)
        names, feed = list(output_names or ()), dict(input_feed)

        def run() -> None:
            try:
                outputs, failure = self._run(names, feed, run_options), ""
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
        if iobinding._session is not self:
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
        return [OrtMemoryInfo() for _ in self._description.inputs]

    def get_output_memory_infos(self) -> list[OrtMemoryInfo]:
        return [OrtMemoryInfo() for _ in self._description.outputs]

    def get_input_epdevices(self) -> list[OrtEpDevice]:
        return [OrtEpDevice() for _ in self._description.inputs]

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

    def _run(
        self,
        output_names: Sequence[str] | None,
        feed: Feed,
        run_options: RunOptions | None,
        targets: Mapping[str, NDArray[Any]] | None = None,
    ) -> list[Any]:
        arrays = self._arrays_of(feed)
        try:
            wanted = [self._output_positions[name] for name in output_names or ()]
        except KeyError as error:
            raise InvalidArgument(
                f"there is no output {error}; the model's are {listed(self._output_positions)}"
            ) from None
        if self._description.overridden:
            self._check_shapes(self._description.overridden, arrays)
        try:
            model = self._idle.pop()
        except IndexError:
            model = self._first.clone()
        try:
            if run_options is None:
                results = model.run_into(targets, *arrays) if targets else model(*arrays)
            else:
                with run_options._watching(model._session):
                    results = model.run_into(targets, *arrays) if targets else model(*arrays)
        except StatusError:
            raise
        except Error as error:
            raise self._explained(error, arrays, run_options) from None
        finally:
            self._idle.append(model)
        outputs: list[Any] = list(results)
        for position, keys in self._description.keys.items():
            if not wanted or position in wanted:
                outputs[position] = zipped(keys, outputs[position])
        return [outputs[i] for i in wanted] if wanted else outputs

    def _arrays_of(self, feed: Feed) -> list[Any]:
        """In the model's order."""
        ports = self._input_ports
        if feed.keys() != ports.keys():
            self._require_inputs(feed)
            # None stands for an optional input that is left out.
            if unknown := [name for name in feed if name not in ports and feed[name] is not None]:
                raise InvalidArgument(self._no_such_inputs(unknown))
        arrays = []
        for name, port in ports.items():
            value = feed[name]
            if type(value) is list:
                # ONNX Runtime casts whatever a list holds.
                try:
                    value = np.array(value, port.dtype)
                except (TypeError, ValueError, OverflowError) as error:
                    raise UsageError(f"input {name!r} must be {port.dtype}: {error}") from None
            elif type(value) is OrtValue:
                value = value.numpy()
            # ONNX Runtime does not check a scalar's shape, and apps give one as [1].
            if port.shape == () and type(value) is np.ndarray and value.size == 1:
                value = value.reshape(())
            arrays.append(value)
        return arrays

    def _require_inputs(self, feed: Feed) -> None:
        if missing := [name for name in self._input_ports if name not in feed]:
            raise InvalidError(f"no value is given for {listed(missing)}")

    def _no_such_inputs(self, names: Sequence[str]) -> str:
        if constants := [name for name in names if name in self._description.initializers]:
            return f"cannot feed {listed(constants)}: an initializer is a constant in Strop"
        return f"cannot feed {listed(names)}: the model's inputs are {listed(self._input_ports)}"

    def _check_shapes(self, inputs: Iterable[NodeArg], arrays: Sequence[Any]) -> None:
        given = dict(zip(self._input_ports, map(np.shape, arrays), strict=True))
        for port in inputs:
            shape = given[port.name]
            if self._input_ports[port.name].shape is not None and (
                len(shape) != len(port.shape)
                or any(
                    isinstance(a, int) and a != b for a, b in zip(port.shape, shape, strict=True)
                )
            ):
                raise InvalidArgument(
                    f"input {port.name!r} has the shape {list(shape)}, but must be {port.shape}"
                )

    def _explained(
        self, error: Error, arrays: Sequence[Any], run_options: RunOptions | None
    ) -> StatusError:
        """ONNX Runtime tells a wrong input from a failure inside the model."""
        if type(error) is Error and run_options is not None and run_options.terminate:
            return Fail("the run was stopped, as the terminate flag is set")
        try:
            for value, port in zip(arrays, self._input_ports.values(), strict=True):
                conform(value, port)
            self._check_shapes(self._description.inputs, arrays)
        except InvalidError:
            return InvalidArgument(str(error))
        return as_run_error(error)

    def _as_value(self, name: str, result: Any) -> OrtValue:  # noqa: ANN401
        output = self._description.outputs[self._output_positions[name]]
        return OrtValue(result, "" if isinstance(result, np.ndarray) else output.type)
