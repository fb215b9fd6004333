"""Installs the libraries outside the checkout, and builds and runs a separate app on them."""

import json
import re
import shlex
import shutil
import sys
from pathlib import Path

import numpy as np
import pytest

from tests.models.oracle import open_session
from tests.support.build_folder import BuildFolder, output_of

ROOT = Path(__file__).resolve().parents[2]
APP = Path(__file__).with_name("app")
MODEL = ROOT / "apps/examples/demo/model.onnx"


@pytest.fixture(scope="module")
def build(strop):
    build = BuildFolder(strop)
    if build.is_sanitized:
        pytest.skip("a sanitized library needs a sanitized app")
    return build


@pytest.fixture(scope="module")
def prefix(build, tmp_path_factory):
    """Moved after installing, so that nothing can depend on its path."""
    folder = tmp_path_factory.mktemp("installed")
    output_of("cmake", "--install", build.path, "--prefix", folder / "first")
    return (folder / "first").rename(folder / "moved")


@pytest.fixture(scope="module")
def libdir(build, prefix):
    return prefix / build.settings["CMAKE_INSTALL_LIBDIR"]


def expected_scores(pixel):
    session = open_session(MODEL, threads=1)
    picture = np.full((1, 1, 28, 28), pixel, np.float32)
    return session.run(None, {session.get_inputs()[0].name: picture})[0][0]


def assert_runs_the_model(program, **environment):
    scores = [float(line) for line in output_of(program, MODEL, **environment).split()]
    np.testing.assert_allclose(scores, expected_scores(pixel=1), atol=1e-5)


def pkg_config_flags(libdir, module):
    command = ("pkg-config", "--cflags", "--libs", module)
    return shlex.split(output_of(*command, PKG_CONFIG_PATH=libdir / "pkgconfig"))


def needs_shared_strop(program):
    return "libstrop.so" in output_of("readelf", "--dynamic", program)


def build_app(folder, *settings, **environment):
    output_of("cmake", "-S", APP, "-B", folder, "-G", "Ninja", *settings, **environment)
    output_of("cmake", "--build", folder, **environment)


def assert_drops_in(prefix):
    """The libraries load from a folder of their own, with the libstrop that came with them."""
    code = "import ctypes, sys; [*map(ctypes.CDLL, sys.argv[1:])]"
    code += "; print(open('/proc/self/maps').read())"
    names = ["libonnxruntime.so", "libtensorflowlite_c.so"]
    maps = output_of(prefix / "bin/strop", "exec", "--", sys.executable, "-c", code, *names)
    loaded = set(re.findall(r"/\S*/(?:libstrop\.|libonnxruntime|libtensorflowlite)\S*", maps))
    assert [Path(path).is_relative_to(prefix) for path in loaded] == [True] * 3
    assert {path.parent for name in names for path in prefix.rglob(name)} == {prefix / "lib/strop"}


def test_the_installation_drops_in(prefix):
    assert_drops_in(prefix)


def test_switching_for_good_needs_only_the_library_path(prefix):
    code = "import ctypes; print(bool(ctypes.CDLL('libonnxruntime.so.1').OrtGetApiBase()))"
    assert output_of(sys.executable, "-c", code, LD_LIBRARY_PATH=prefix / "lib/strop") == "True\n"


def test_the_shared_library_exports_the_header_and_nothing_else(prefix, libdir):
    header = (prefix / "include/strop/strop.h").read_text()
    code = re.sub(r"/\*.*?\*/", "", header, flags=re.DOTALL)
    declared = set(re.findall(r"\b(strop_\w+)\(", code))
    exported = output_of("nm", "-D", "--defined-only", "-j", libdir / "libstrop.so").split()
    assert "strop_session_run" in declared
    assert set(exported) == declared


def test_the_installation_does_not_point_into_the_checkout(prefix, libdir):
    for file in [*prefix.rglob("*.cmake"), *prefix.rglob("*.pc")]:
        assert str(ROOT) not in file.read_text(), file
    for binary in (libdir / "libstrop.so", prefix / "bin/strop", *prefix.glob("lib/strop/*.so")):
        assert str(ROOT) not in output_of("readelf", "--dynamic", binary)


@pytest.mark.parametrize(("library", "component"), [("strop", ""), ("static", "static")])
def test_find_package(prefix, tmp_path, library, component):
    build_app(
        tmp_path,
        f"-DCMAKE_PREFIX_PATH={prefix}",
        f"-DLIBRARIES={library}",
        f"-DSTROP_COMPONENTS={component}",
    )
    assert_runs_the_model(tmp_path / f"app_{library}")
    assert needs_shared_strop(tmp_path / f"app_{library}") == (library == "strop")


@pytest.mark.parametrize("module", ["strop", "strop-static"])
def test_pkg_config(libdir, tmp_path, module):
    output_of("cc", APP / "main.c", "-o", tmp_path / "app", *pkg_config_flags(libdir, module))
    assert_runs_the_model(tmp_path / "app", LD_LIBRARY_PATH=libdir)
    assert needs_shared_strop(tmp_path / "app") == (module == "strop")


@pytest.mark.parametrize(("language", "compiler"), [("c", "cc"), ("cpp", "c++ -std=c++17")])
def test_the_first_programs_in_the_docs(libdir, tmp_path, language, compiler):
    page = (ROOT / "docs/getting-started.md").read_text()
    source = tmp_path / f"first.{language}"
    source.write_text(re.search(f"```{language}\n(.*?)```", page, re.DOTALL)[1])
    flags = pkg_config_flags(libdir, "strop")
    output_of(*compiler.split(), source, "-o", tmp_path / "first", *flags)
    line = output_of(tmp_path / "first", cwd=ROOT, LD_LIBRARY_PATH=libdir)
    assert float(line.split()[-1]) == pytest.approx(expected_scores(pixel=0)[0], abs=1e-5)


def test_debian_package(build, tmp_path):
    output_of("cpack", "-G", "DEB", "-B", tmp_path, cwd=build.path)
    (package,) = tmp_path.glob("strop_*.deb")
    depends = output_of("dpkg-deb", "--field", package, "Depends")
    assert "libabsl" in depends
    assert ("libdnnl" in depends) == (build.settings["STROP_ONEDNN"] in ("ON", "TRUE"))

    output_of("dpkg-deb", "--extract", package, tmp_path / "root")
    usr = tmp_path / "root/usr"
    assert (usr / "share/doc/strop/copyright").read_text() == (ROOT / "LICENSE").read_text()
    assert json.loads(output_of(usr / "bin/strop", "inspect", MODEL, "--json"))["nodes"]
    assert_drops_in(usr)
    build_app(tmp_path / "app", f"-DCMAKE_PREFIX_PATH={usr}", "-DLIBRARIES=strop")
    assert_runs_the_model(tmp_path / "app/app_strop")


def test_fetch_content_brings_the_libraries_and_nothing_else(build, tmp_path):
    source = tmp_path / "strop"
    shutil.copytree(ROOT, source, ignore=shutil.ignore_patterns(".*", "build", "__pycache__"))
    # With the flags and relative paths of the build under test, it comes from the compiler cache.
    folder = source / "build/app"
    copied = ("CMAKE_BUILD_TYPE", "CMAKE_CXX_FLAGS_RELEASE", "STROP_ONEDNN", "STROP_WERROR")
    build_app(
        folder,
        f"-DSTROP_SOURCE={source}",
        "-DLIBRARIES=strop;static",
        "-DCMAKE_EXPORT_COMPILE_COMMANDS=ON",
        "-DCMAKE_CXX_COMPILER_LAUNCHER=ccache",
        f"-DSTROP_GENERATED_DIR={folder}/generated",
        *(f"-D{name}={build.settings[name]}" for name in copied),
        CCACHE_BASEDIR=source,
    )
    assert_runs_the_model(folder / "app_strop")
    assert_runs_the_model(folder / "app_static")

    commands = json.loads((folder / "compile_commands.json").read_text())
    assert not [c for c in commands if c["file"].startswith((f"{source}/tests", f"{source}/apps"))]
    own = [shlex.split(c["command"]) for c in commands if c["file"] == str(APP / "main.c")]
    flags = {word for words in own for word in words if word.startswith("-")}
    assert flags == {f"-I{source}/runtime/include", "-O3", "-DNDEBUG", "-o", "-c"}
    assert "Total Tests: 0" in output_of("ctest", "--show-only", cwd=folder)
    output_of("cmake", "--install", folder, "--prefix", tmp_path / "installed")
    assert not (tmp_path / "installed").exists()
