"""Loads a model as a session's options ask."""

import os
import warnings

from strop import _native
from strop._errors import Error, StropWarning
from strop._model import Model, open_session
from strop.compat.onnxruntime._errors import Fail, ModelLoadCanceled, as_load_error, lacking
from strop.compat.onnxruntime._options import GraphOptimizationLevel, SessionOptions

# The other entries only tune ONNX Runtime.
REFUSED_ENTRIES = (
    "ep.context_enable",
    "session.collect_node_memory_stats_to_file",
    "session.disable_cpu_ep_fallback",
    "session.model_external_initializers_file_folder_path",
)


def save_unchanged(source: str | bytes, target: str) -> None:
    """Tools read the optimized model back, and Strop's only ONNX form is the original."""
    from pathlib import Path
    from tempfile import TemporaryDirectory

    option = "SessionOptions.optimized_model_filepath"
    content = source if isinstance(source, bytes) else Path(source).read_bytes()
    path = Path(target).absolute()
    if path.suffix == ".ort":
        raise lacking(f"{option} for an .ort file")
    if isinstance(source, str) and Path(source).absolute().parent != path.parent:
        try:
            open_session(content, optimize=False)
        except Error:
            raise lacking(f"{option} in another folder than a model's external data") from None
    try:
        with TemporaryDirectory(dir=path.parent) as scratch:
            draft = Path(scratch, path.name)
            draft.write_bytes(content)
            draft.replace(path)
    except OSError as error:
        raise Fail(f"{option}: cannot write {target}: {error.strerror}") from None
    warnings.warn(
        f"{option} gets the model unchanged; `strop convert` saves one that Strop has optimized",
        StropWarning,
        stacklevel=4,
    )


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
        save_unchanged(source, options.optimized_model_filepath)
    path, size = (os.fsencode(source), 0) if isinstance(source, str) else (b"", len(source))
    _native.announce_model("ONNX Runtime", path, size)
    return model
