"""Installs the package outside the checkout, from the wheel and from git, and runs a model."""

import os
import re
import subprocess
import sys
from pathlib import Path

import numpy as np
import onnxruntime
import pytest

from tests.python import models
from tests.support.program import Strop

ROOT = Path(__file__).resolve().parents[2]
# What every manylinux system has, and so no wheel carries.
SYSTEM_LIBRARY = re.compile(r"lib(c|dl|gcc_s|m|mvec|pthread|rt|stdc\+\+|z)\.so")
RUN_MODEL = """
import numpy, strop
strop.convert("model.onnx", "model.strop")
numpy.save("y.npy", strop.load("model.strop")(numpy.load("x.npy"))[0])
print(strop.__file__, strop.__version__)
"""
RUN_AS_PEERS = """
import ctypes, os, re, numpy, onnxruntime, tflite_runtime.interpreter
os.remove("y.npy")
session = onnxruntime.InferenceSession("model.onnx")
numpy.save("y.npy", session.run(None, {"x0": numpy.load("x.npy")})[0])
ctypes.CDLL("libonnxruntime.so.1"), ctypes.CDLL("/elsewhere/libtensorflowlite_c.so")
ours = r"/\\S*/(?:_native\\.|libstrop\\.|libonnxruntime|libtensorflowlite)\\S*"
print(*set(re.findall(ours, open("/proc/self/maps").read())))
"""


def run(*words, cwd=None, **variables):
    environment = {name: value for name, value in os.environ.items() if name != "PYTHONPATH"}
    done = subprocess.run(
        words, cwd=cwd, env=environment | variables, capture_output=True, text=True, check=False
    )
    assert done.returncode == 0, done.stdout[-5000:] + done.stderr[-5000:]
    return done.stdout


def install(requirement, folder, **variables):
    """Returns a new environment that holds nothing else but what `requirement` asks for."""
    venv = folder / "venv"
    run(sys.executable, "-m", "venv", "--without-pip", venv)
    pip = [sys.executable, "-m", "pip", "--python", venv / "bin/python"]
    run(*pip, "install", "--no-compile", requirement, cwd=folder, **variables)
    return venv


def assert_runs_a_model(venv, folder):
    content, x = models.convolutions(), models.picture()
    (expected,) = onnxruntime.InferenceSession(content).run(None, {"x0": x})
    (folder / "model.onnx").write_bytes(content)
    np.save(folder / "x.npy", x)

    module, version = run(venv / "bin/python", "-c", RUN_MODEL, cwd=folder).split()
    assert Path(module).is_relative_to(venv)
    np.testing.assert_allclose(np.load(folder / "y.npy"), expected, atol=1e-4)
    assert Path(module).with_name("py.typed").is_file()
    assert Path(module).with_name("_native.pyi").is_file()
    assert (Path(module).parents[1] / f"strop-{version}.dist-info/licenses/LICENSE").is_file()

    (y,) = Strop(venv / "bin/strop").run_model(folder / "model.onnx", [x])
    np.testing.assert_allclose(y, expected, atol=1e-4)

    # In the wheel's own Python, which has no peer, and in the tests' Python, which has no Strop.
    for python in (venv / "bin/python", sys.executable):
        loaded = run(venv / "bin/strop", "exec", "--", python, "-c", RUN_AS_PEERS, cwd=folder)
        assert [Path(path).is_relative_to(venv) for path in loaded.split()] == [True] * 4
        np.testing.assert_allclose(np.load(folder / "y.npy"), expected, atol=1e-4)
    # `yes` ends quietly only if the launcher has not left SIGPIPE ignored.
    assert run(venv / "bin/strop", "exec", "--", "sh", "-c", "(yes | true) 2>&1") == ""


@pytest.fixture(scope="module")
def wheel(tmp_path_factory):
    folder = tmp_path_factory.mktemp("dist")
    run(ROOT / "dev", "wheel", folder, STROP_VENV=sys.prefix)
    (path,) = folder.iterdir()
    return path


@pytest.fixture(scope="module")
def venv(wheel, tmp_path_factory):
    return install(wheel, tmp_path_factory.mktemp("from_wheel"))


def test_the_wheel_runs_a_model(venv, tmp_path):
    assert_runs_a_model(venv, tmp_path)


def test_switching_for_good(wheel, tmp_path):
    """As docs/drop-in.md has it."""
    venv = install(wheel, tmp_path / "a space, and é")
    folder = run(venv / "bin/strop", "exec", "--", "printenv", "STROP_DROP_IN").strip()
    (packages,) = venv.glob("lib/*/site-packages")
    (packages / "strop.pth").write_text(f"import sys; sys.path.insert(0, '{folder}/python')\n")
    code = "import ai_edge_litert.interpreter, onnxruntime; print(onnxruntime.get_build_info())"
    assert run(venv / "bin/python", "-I", "-c", code).startswith("Strop ")
    code = "import ctypes, sys; ctypes.CDLL(sys.argv[1]).OrtGetApiBase"
    run(venv / "bin/python", "-c", code, f"{folder}/python/onnxruntime/capi/libonnxruntime.so.1")
    pip = [sys.executable, "-m", "pip", "--python", venv / "bin/python"]
    assert "already satisfied" in run(*pip, "install", "--no-index", "onnxruntime>=1.20")


def test_the_wheel_needs_only_the_base_system(wheel, venv):
    assert "manylinux" in wheel.name
    (packages,) = venv.glob("lib/*/site-packages")
    binaries = [*packages.glob("strop/_native*.so"), packages / "strop/bin/strop"]
    binaries += [*packages.glob("strop/lib/strop/lib[ot]*.so")]
    assert len(binaries) == 4
    libraries = re.findall(r"(\S+) => (\S+)", run("ldd", *binaries))
    outside = [name for name, path in libraries if not path.startswith(str(venv))]
    assert outside
    assert [name for name in outside if not SYSTEM_LIBRARY.match(name)] == []


def test_each_library_in_the_wheel_has_its_notice(venv):
    (notices,) = venv.glob("lib/*/site-packages/strop-*.dist-info/licenses/third-party")
    index = dict(re.findall(r"^(\S+): (\S+),", (notices / "README.txt").read_text(), re.MULTILINE))
    libraries = {library.name for library in venv.glob("lib/*/site-packages/strop.libs/*")}
    assert any(name.startswith("libdnnl") for name in libraries)
    assert index.keys() == libraries
    for name in [*index.values(), "libeigen3-dev.txt", "LGPL-2.1"]:
        assert b"copyright" in (notices / name).read_bytes().lower(), name


def test_pip_installs_from_git(tmp_path):
    # The files as they are now, committed or not.
    repository = tmp_path / "repository"
    run("git", "init", repository)
    git = ["git", "--git-dir", repository / ".git", "--work-tree", ROOT]
    run(*git, "add", "--all", cwd=ROOT)
    run(*git, "-c", "user.name=test", "-c", "user.email=test@example.org", "commit", "-m", "All")
    venv = install(f"git+{repository.as_uri()}", tmp_path, STROP_RELEASE_PRESET="1")
    assert_runs_a_model(venv, tmp_path)
