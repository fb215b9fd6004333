"""Runs a model on ONNX Runtime's terms: by names, from any thread, and with its errors."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from strop._arguments import conform, listed
from strop._errors import Error, InvalidError
from strop._model import Model
from strop.compat.onnxruntime._description import Description
from strop.compat.onnxruntime._errors import (
    Fail,
    InvalidArgument,
    StatusError,
    UsageError,
    as_run_error,
)
from strop.compat.onnxruntime._options import RunOptions, SessionOptions
from strop.compat.onnxruntime._values import OrtValue

Feed = Mapping[str, Any]


def zipped(keys: Sequence[int | str], values: NDArray[Any]) -> list[dict[int | str, float]]:
    """A ZipMap's result: a dictionary for each row, in the order of the keys."""
    order = sorted(range(len(keys)), key=keys.__getitem__)
    ordered = [keys[column] for column in order]
    rows = values.reshape(-1, len(keys))[:, order].tolist()
    return [dict(zip(ordered, row, strict=True)) for row in rows]


class Runner:
    def __init__(self, model: Model, options: SessionOptions) -> None:
        self.description = Description(model, options)
        self.input_ports = {port.name: port for port in model.inputs}
        self._output_positions = {port.name: i for i, port in enumerate(model.outputs)}
        self._first = model
        # ONNX models have no hidden state, so any clone serves any call.
        self._idle = [model]

    def run(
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
        if self.description.has_overrides:
            self._check_shapes(arrays)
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
        for position, keys in self.description.keys.items():
            if not wanted or position in wanted:
                outputs[position] = zipped(keys, outputs[position])
        return [outputs[i] for i in wanted] if wanted else outputs

    def _arrays_of(self, feed: Feed) -> list[Any]:
        """In the model's order."""
        ports = self.input_ports
        if feed.keys() != ports.keys():
            self.require_inputs(feed)
            # None stands for an optional input that is left out.
            if unknown := [name for name in feed if name not in ports and feed[name] is not None]:
                raise InvalidArgument(self.no_such_inputs(unknown))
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

    def require_inputs(self, feed: Feed) -> None:
        if missing := [name for name in self.input_ports if name not in feed]:
            raise InvalidError(f"no value is given for {listed(missing)}")

    def no_such_inputs(self, names: Sequence[str]) -> str:
        if constants := [name for name in names if name in self.description.initializers]:
            return f"cannot feed {listed(constants)}: an initializer is a constant in Strop"
        return f"cannot feed {listed(names)}: the model's inputs are {listed(self.input_ports)}"

    def _check_shapes(self, arrays: Sequence[Any]) -> None:
        given = dict(zip(self.input_ports, map(np.shape, arrays), strict=True))
        for port in self.description.inputs:
            shape = given[port.name]
            if self.input_ports[port.name].shape is not None and (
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
            for value, port in zip(arrays, self.input_ports.values(), strict=True):
                conform(value, port)
            self._check_shapes(arrays)
        except InvalidError:
            return InvalidArgument(str(error))
        return as_run_error(error)

    def as_value(self, name: str, result: Any) -> OrtValue:  # noqa: ANN401
        output = self.description.outputs[self._output_positions[name]]
        return OrtValue(result, "" if isinstance(result, np.ndarray) else output.type)
