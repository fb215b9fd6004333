"""`strop exec`: what it starts, and what that program then finds in place of the peers."""

import json
import os
import shutil
import signal
import sys
import textwrap
from pathlib import Path

import numpy as np
import pytest

from tests.python import models
from tests.support.build_folder import output_of
from tests.support.program import Strop

# Exports a function of each peer's. Neither is the real one, so calling it shows who answered.
IMPOSTOR = """
const void* OrtGetApiBase(void) { return 0; }
const char* TfLiteVersion(void) { return 0; }
"""
ASK_ONNXRUNTIME = "const void* OrtGetApiBase(void); int Ask(void) { return OrtGetApiBase() != 0; }"
OPEN_AND_CALL = """
import ctypes, sys
for path in sys.argv[2:]:
    function = ctypes.CDLL(path)[sys.argv[1]]
    function.restype = ctypes.c_void_p if sys.argv[1] != "Ask" else ctypes.c_int
    print(bool(function()))
"""


def python(strop, code, *args, flags=()):
    return strop.succeeds("exec", "--", sys.executable, *flags, "-c", textwrap.dedent(code), *args)


def compile_c(path, source, *flags):
    path.parent.mkdir(exist_ok=True)
    path.with_suffix(".c").write_text(source)
    output_of("cc", path.with_suffix(".c"), "-o", path, *flags)
    return path


def impostor(path, version="VERS_1.17.3"):
    script = path.with_name("versions.map")
    script.parent.mkdir(exist_ok=True)
    script.write_text(f"{version} {{ global: *; }};")
    flags = f"-Wl,-soname,{path.name},--version-script,{script}"
    return compile_c(path, IMPOSTOR, "-shared", "-fPIC", flags)


def with_rpath(library):
    """An RPATH, unlike a RUNPATH, comes before LD_LIBRARY_PATH."""
    return library, f"-Wl,--disable-new-dtags,-rpath,{library.parent}"


def test_the_program_gets_its_words_as_they_are(strop):
    words = ["--help", "--verbose", "--", "[a,b]", "", "two words", "run", "$HOME", "é"]
    echo = "import json, sys; print(json.dumps(sys.argv[1:]))"
    assert json.loads(python(strop, echo, *words)) == words
    assert strop.succeeds("exec", "echo", "--verbose") == "--verbose\n"


def test_the_program_has_the_streams_and_gives_the_status(strop):
    done = strop("exec", "--", "sh", "-c", "cat; echo oh >&2; exit 7", input="hello")
    assert (done.returncode, done.stdout, done.stderr) == (7, "hello", "oh\n")
    assert strop("exec", "--", "sh", "-c", "kill -TERM $$").returncode == -signal.SIGTERM


def test_what_cannot_be_started(strop, tmp_path):
    assert "no-such-program" in strop.fails("exec", "--", "no-such-program", status=127)
    assert str(tmp_path) in strop.fails("exec", "--", tmp_path, status=126)
    assert "program" in strop.fails("exec", "--", status=2)
    assert "--quiet" in strop.fails("exec", "--quiet", "--", "true", status=2)


def test_a_program_without_its_folder_says_so(strop, tmp_path):
    (tmp_path / "bin").mkdir()
    lone = Strop(Path(shutil.copy(strop.path, tmp_path / "bin")))
    assert str(tmp_path / "lib/strop") in lone.fails("exec", "--", "true")


def test_search_paths_keep_their_entries_and_gain_ours_once(strop):
    given = {"PYTHONPATH": "/a:/b", "LD_LIBRARY_PATH": ""}
    twice = ["exec", "--", strop.path, "exec", "--", "printenv", "STROP_DROP_IN", *given]
    folder, modules, libraries = strop(*twice, env=os.environ | given).stdout.splitlines()
    assert (modules, libraries) == (f"{folder}/python:/a:/b", folder)
    assert {"libonnxruntime.so", "libtensorflowlite_c.so"} <= {
        p.name for p in Path(folder).iterdir()
    }


def test_a_program_that_uses_no_peer_does_not_load_strop(strop):
    assert "libstrop.so" not in strop.succeeds("exec", "--", "cat", "/proc/self/maps")


def test_a_library_with_large_thread_locals_still_loads(strop, tmp_path):
    source = '__thread char room[4096] __attribute__((tls_model("initial-exec")));'
    source += "int Use(void) { return room[0]; }"
    library = compile_c(tmp_path / "libroomy.so", source, "-shared", "-fPIC")
    main = "int Use(void); int main(void) { return Use(); }"
    strop.succeeds("exec", "--", compile_c(tmp_path / "app", main, *with_rpath(library)))


@pytest.mark.parametrize(
    ("function", "name", "is_replaced"),
    [
        ("OrtGetApiBase", "libonnxruntime.so", True),
        ("OrtGetApiBase", "libonnxruntime.so.1.17.3", True),
        ("OrtGetApiBase", "libonnxruntime-0a1b2c3d.so.1.14.1", True),
        ("OrtGetApiBase", "onnxruntime.so", True),
        ("OrtGetApiBase", "libonnxruntime-genai.so", False),
        ("OrtGetApiBase", "libonnxruntime_providers_shared.so", False),
        ("OrtGetApiBase", "libonnxruntime4j_jni.so", False),
        ("OrtGetApiBase", "libmyonnxruntime.so", False),
        ("TfLiteVersion", "libtensorflowlite_c.so", True),
        ("TfLiteVersion", "libtensorflowlite_c-linux.so", True),
        ("TfLiteVersion", "libtensorflowlite_c.2.17.1.so", True),
        ("TfLiteVersion", "libtensorflowlite_custom.so", False),
    ],
)
def test_a_library_that_is_opened_by_its_path(strop, tmp_path, function, name, is_replaced):
    assert python(strop, OPEN_AND_CALL, function, impostor(tmp_path / name)) == f"{is_replaced}\n"


def test_a_library_that_is_linked_with_an_rpath(strop, tmp_path):
    main = ASK_ONNXRUNTIME + "int main(void) { return Ask() ? 42 : 1; }"
    app = compile_c(tmp_path / "app", main, *with_rpath(impostor(tmp_path / "libonnxruntime.so.1")))
    assert Strop(app)().returncode == 1
    done = strop("exec", "--", app)
    assert (done.returncode, done.stderr) == (42, "")


def test_two_packages_that_each_bring_their_own_release(strop, tmp_path):
    users = [
        compile_c(
            tmp_path / release / f"libuser{release}.so",
            ASK_ONNXRUNTIME,
            "-shared",
            "-fPIC",
            *with_rpath(
                impostor(tmp_path / release / f"libonnxruntime.so.{release}", f"VERS_{release}")
            ),
        )
        for release in ("1.14.1", "1.20.0")
    ]
    assert python(strop, OPEN_AND_CALL, "Ask", *users) == "True\nTrue\n"


@pytest.mark.parametrize("method", ["fork", "forkserver", "spawn"])
def test_workers_run_on_strop_too(strop, tmp_path, method):
    (tmp_path / "app.py").write_text(
        textwrap.dedent("""
        import multiprocessing, sys

        def work(path):
            import onnxruntime
            (y,) = onnxruntime.InferenceSession(path).run(None, {"x": [1, 2]})
            return y.tolist(), "onnxruntime_pybind11_state" in open("/proc/self/maps").read()

        if __name__ == "__main__":
            with multiprocessing.get_context(sys.argv[1]).Pool(1) as pool:
                print(*pool.map(work, sys.argv[2:]))
        """)
    )
    model = tmp_path / "mirror.onnx"
    model.write_bytes(models.mirror())
    command = sys.executable, tmp_path / "app.py", method, model
    assert output_of(*command) == "([1.0, 2.0], True)\n"
    done = strop("exec", "--verbose", "--", *command)
    assert done.stdout == "([1.0, 2.0], False)\n"
    assert done.stderr == f"strop: loaded {model} in place of ONNX Runtime\n"
    assert strop("exec", "--", *command).stderr == ""


@pytest.mark.parametrize("package", ["ai_edge_litert", "tflite_runtime"])
def test_the_interpreter_is_strops(strop, tmp_path, package):
    model = models.two_signatures(tmp_path / "model.tflite")
    code = f"""
        import sys
        from {package}.interpreter import Interpreter
        interpreter = Interpreter(model_content=open(sys.argv[1], "rb").read())
        negate = interpreter.get_signature_runner("negate")
        print(negate(x=[[1, 2, 3]])["y"], "LiteRt" in open("/proc/self/maps").read())
    """
    done = strop("exec", "--verbose", "--", sys.executable, "-c", textwrap.dedent(code), model)
    assert done.stdout == "[[-1. -2. -3.]] False\n", done.stderr
    size = model.stat().st_size
    assert done.stderr == f"strop: loaded a model of {size} bytes from memory in place of LiteRT\n"


def test_the_peers_need_not_be_installed(strop, tmp_path):
    packages = Path(np.__file__).parents[1]
    for folder in packages.glob("numpy*"):
        (tmp_path / folder.name).symlink_to(folder)
    code = """
        import importlib, importlib.metadata, sys
        sys.path.append(sys.argv[1])
        for name in ("onnxruntime", "ai_edge_litert", "tflite_runtime"):
            assert importlib.import_module(name).__version__ == importlib.metadata.version(name)
        import onnxruntime
        print(onnxruntime.get_build_info())
        try:
            import onnxruntime.quantization
        except ImportError as error:
            print(error.name)
    """
    lines = python(strop, code, tmp_path, flags=["-S"]).splitlines()
    assert lines[0].startswith("Strop ")
    assert lines[1:] == ["onnxruntime.quantization"]


def test_the_peers_tools_come_from_the_installed_packages(strop, tmp_path):
    (tmp_path / "float.onnx").write_bytes(models.convolutions())
    code = """
        import sys, numpy, onnxruntime
        from ai_edge_litert import schema_py_generated
        from onnxruntime.quantization import QuantType, quant_pre_process, quantize_dynamic
        original, quantized = (f"{sys.argv[1]}/{name}.onnx" for name in ("float", "int8"))
        quant_pre_process(original, quantized)
        quantize_dynamic(quantized, quantized, weight_type=QuantType.QUInt8)
        x = numpy.random.default_rng(0).standard_normal((1, 32, 64, 64), "f")
        sessions = map(onnxruntime.InferenceSession, (original, quantized))
        a, b = (session.run(None, {"x0": x})[0] for session in sessions)
        print(0 < abs(a - b).max() < 0.2, "pybind11_state" in open("/proc/self/maps").read())
    """
    assert python(strop, code, tmp_path) == "True False\n"


@pytest.mark.parametrize("own", ["", "/a:/b"])
def test_a_launcher_that_sets_the_python_path_anew(strop, own):
    code = "import onnxruntime, os; print(onnxruntime.get_build_info(), os.getenv('PYTHONPATH'))"
    folder = strop.succeeds("exec", "--", "printenv", "STROP_DROP_IN").strip()
    line = strop.succeeds("exec", "--", "env", f"PYTHONPATH={own}", sys.executable, "-c", code)
    assert line.startswith("Strop ")
    assert line.endswith(f" {folder}/python:{own}".rstrip(":") + "\n")


def test_the_c_library_is_where_packages_look_for_it(strop):
    code = """
        import ctypes, glob, onnxruntime
        (path,) = glob.glob(f"{onnxruntime.__path__[0]}/capi/libonnxruntime.so*")
        print(bool(ctypes.CDLL(path).OrtGetApiBase()))
    """
    assert python(strop, code) == "True\n"


@pytest.mark.parametrize("module", ["onnxruntime", "ai_edge_litert.interpreter"])
def test_a_python_that_ignores_the_environment_does_not_run_on_the_peer(strop, module):
    message = strop.fails("exec", "--", sys.executable, "-I", "-c", f"import {module}")
    assert "strop exec replaces this package" in message


def test_litert_compiled_model_does_not_run_on_the_peer(strop):
    code = "from ai_edge_litert.compiled_model import CompiledModel; CompiledModel.from_file('a')"
    assert "CompiledModel.from_file" in strop.fails("exec", "--", sys.executable, "-c", code)


def test_every_public_name_of_onnxruntime_is_there(strop):
    code = """
        import importlib, inspect, json
        names = []
        for suffix in ("", ".capi._pybind_state", ".capi.onnxruntime_pybind11_state"):
            module = importlib.import_module("onnxruntime" + suffix)
            for name, value in vars(module).items():
                if name.startswith("_") or inspect.ismodule(value):
                    continue
                names.append(f"{suffix}.{name}")
                if hasattr(value, "_refusal"):
                    names.append(f"{suffix}.{name}.*")
                elif inspect.isclass(value) and not suffix:
                    members = {*dir(value), *getattr(value, "__dataclass_fields__", ())}
                    members |= set(dir(value())) if name == "RunOptions" else set()
                    for member, choice in getattr(value, "__members__", {}).items():
                        members.add(f"{member}={int(choice)}")
                    if hasattr(value, "__members__"):
                        members = {member for member in members if "=" in member}
                    names += [f".{name}.{member}" for member in members if member[0] != "_"]
        print(json.dumps(names))
    """
    theirs = set(json.loads(output_of(sys.executable, "-c", textwrap.dedent(code))))
    ours = set(json.loads(python(strop, code)))
    assert len(theirs) > 400
    missing = {name for name in theirs - ours if f"{name.rpartition('.')[0]}.*" not in ours}
    assert missing == {".import_capi_exception"}
