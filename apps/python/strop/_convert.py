"""Converting a model, with quantization and stored plans."""

import json
import warnings
from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from strop import _native
from strop._arguments import arrange, listed
from strop._errors import InvalidError, StropWarning
from strop._model import FileName, Shapes, Source, c_text, encode_path, open_session
from strop._ports import Port, make_port

Sample = ArrayLike | tuple[ArrayLike, ...] | Mapping[str, ArrayLike]

# The command line's default too.
TUNING_SECONDS = 60.0


def arrays_of(sample: Sample, ports: Sequence[Port], what: str) -> list[NDArray[Any]]:
    """Returns an array for each port. Errors begin with `what`."""
    try:
        if isinstance(sample, Mapping):
            return arrange(ports, (), sample)
        # For one input, a list is that input's numbers, as it is in a call.
        if isinstance(sample, tuple) or (isinstance(sample, list) and len(ports) > 1):
            return arrange(ports, sample, {})
        return arrange(ports, (sample,), {})
    except InvalidError as error:
        raise InvalidError(f"{what}: {error}") from error.__cause__


def check_shapes(arrays: Sequence[NDArray[Any]], ports: Sequence[Port], what: str) -> None:
    """The library checks this too, but only once a long iterable has been used up."""
    for array, port in zip(arrays, ports, strict=True):
        if port.shape is not None and (
            array.ndim != len(port.shape)
            or any(
                isinstance(b, int) and a != b for a, b in zip(array.shape, port.shape, strict=True)
            )
        ):
            raise InvalidError(
                f"{what}: input {port.name!r} has the shape {array.shape}, but must be {port.shape}"
            )


def read_samples(
    calibrate: Iterable[Sample], ports: Sequence[Port], progress: Callable[[str, int, int], None]
) -> list[list[NDArray[Any]]]:
    """Collects all samples: the quantizer makes several passes, and an iterator allows one."""
    # Any other iterable may reuse one array for every sample, so its samples are copied.
    is_stored = isinstance(calibrate, list | tuple | np.ndarray)
    samples = []
    for number, sample in enumerate(calibrate):
        what = f"calibration sample {number}"
        arrays = arrays_of(sample, ports, what)
        check_shapes(arrays, ports, what)
        samples.append(arrays if is_stored else [array.copy() for array in arrays])
        progress("reading samples", len(samples), 0)
    if not samples:
        raise InvalidError("calibrate gave no samples, and quantizing needs at least one")
    return samples


def check_calibrate(quantize: str | None, calibrate: object, optimize: bool) -> None:
    if quantize is not None and not optimize:
        raise InvalidError("quantizing needs the optimizer, which is turned off")
    if quantize is not None and calibrate is None:
        raise InvalidError("quantize needs calibrate, an iterable of typical inputs")
    if quantize is None and calibrate is not None:
        raise InvalidError('calibrate needs quantize="int8"')
    is_iterable = isinstance(calibrate, Iterable) or hasattr(calibrate, "__getitem__")
    if calibrate is not None and (not is_iterable or isinstance(calibrate, str | bytes | Mapping)):
        kind = type(calibrate).__name__
        raise InvalidError(f"calibrate must be an iterable of samples, not a {kind}")


def names_of(names: str | Iterable[str] | None, what: str) -> list[str]:
    if names is None:
        return []
    return [c_text(name, what) for name in ([names] if isinstance(names, str) else names)]


def signature_number(session: _native.Session, name: str | None) -> int:
    names = [each[0] for each in session.outlines()]
    if name is not None and name not in names:
        raise InvalidError(f"there is no signature {name!r}; the model has {listed(names)}")
    return 0 if name is None else names.index(name)


def convert(
    source: Source,
    destination: FileName,
    *,
    optimize: bool = True,
    shapes: Shapes | None = None,
    quantize: str | None = None,
    calibrate: Iterable[Sample] | None = None,
    keep_float: str | Iterable[str] | None = (),
    weights: str | None = None,
    tune: bool | float = False,
    targets: str | Iterable[str] | None = (),
    inputs: Sample | None = None,
    signature: str | None = None,
    threads: int = 0,
    precision: str = "auto",
) -> dict[str, Any]:
    """Writes a model as a .strop file, and returns what `strop convert --json` prints.

    It shows a progress bar if standard error is a terminal. After a failure or Ctrl-C, the
    destination is as it was.

    Args:
        optimize, shapes, threads, precision: As for `load`. Stored plans are for this precision,
            and a tuned one is for this many threads.
        quantize: "int8" makes convolutions and matrix products compute on integers.
        calibrate: Typical inputs, for `quantize`. Each sample is a tuple of a call's inputs, a dict
            of them by name, or the one input itself. All are held in memory.
        keep_float: Names of nodes that `quantize` is to leave in float.
        weights: "f16", "int8" or "int4" stores large float weights in fewer bits. With "int4" they
            stay packed in memory, and the report says how far the outputs moved.
        tune: Times the kernels, and stores the best plan for this machine. True allows 60 seconds,
            and a number that many.
        targets: Classes of CPU, such as "aarch64", to store the cost model's plans for.
        inputs: One sample, to make the plans for, which serve nearby sizes too, or to compare the
            outputs on. By default it is made up.
        signature: The name of the one to quantize and plan. The default is the first.
    """
    # Only those who convert pay for this import.
    from strop._progress import ProgressBar

    path = encode_path(destination)
    conversion = _native.Conversion(
        None if quantize is None else c_text(quantize, "the quantized type"),
        names_of(keep_float, "the node name"),
        None if weights is None else c_text(weights, "the weight type"),
        (TUNING_SECONDS if isinstance(tune, bool | np.bool_) else float(tune)) if tune else None,
        names_of(targets, "the target"),
    )
    check_calibrate(quantize, calibrate, optimize)
    session = open_session(
        source, threads, optimize=optimize, shapes=shapes, precision=precision, keep_file=True
    )
    number = signature_number(session, signature)
    # A bfloat16 port needs ml_dtypes, which a conversion without arrays can do without.
    has_arrays = inputs is not None or calibrate is not None
    ports = [make_port(fields) for fields in session.signatures()[number][1]] if has_arrays else []
    given = [] if inputs is None else arrays_of(inputs, ports, "inputs")
    bar = ProgressBar()
    try:
        samples = [] if calibrate is None else read_samples(calibrate, ports, bar.show)
        text = conversion.run(session, number, path, given, samples, bar.show)
    finally:
        bar.clear()
        _native.issue_warnings(2)
    for name in _native.ruined_outputs(text):
        advice = ", and that the samples suit it. keep_float spares a node" if quantize else ""
        message = f"output {name!r} moved far; check the model's accuracy{advice}"
        warnings.warn(message, StropWarning, stacklevel=2)
    report: dict[str, Any] = json.loads(text)
    return report
