"""Builds on a system that lacks the dependencies, with local copies for the downloads."""

import re
import shutil
import wave
from pathlib import Path

import pytest

from tests.packaging.test_c_packages import APP, MODEL, ROOT, assert_runs_the_model
from tests.support.build_folder import output_of
from tests.support.program import Strop

pytestmark = pytest.mark.ports


@pytest.fixture(scope="module")
def sources():
    folder = ROOT / ".cache/sources"
    output_of(ROOT / "toolchains/fetch.sh", "sources", folder)
    return folder


def configure(source, folder, *settings):
    """Returns the dependencies that are fetched. None is downloaded."""
    offline = "-DFETCHCONTENT_FULLY_DISCONNECTED=ON"
    log = output_of("cmake", "-S", source, "-B", folder, "-G", "Ninja", offline, *settings)
    return set(re.findall(r"Strop uses its own (\w+)", log))


def settings_of(folder):
    return dict(re.findall(r"^(\w+):\w+=(.*)$", (folder / "CMakeCache.txt").read_text(), re.M))


def build(folder, *targets):
    # In steps, as each has its own time limit.
    for target in targets:
        output_of("cmake", "--build", folder, "--target", target)


def test_debian_fetches_nothing_and_onednn_may_be_absent(tmp_path):
    assert configure(ROOT, tmp_path / "with") == set()
    assert settings_of(tmp_path / "with")["STROP_ONEDNN"] in ("ON", "TRUE")
    assert configure(ROOT, tmp_path / "without", "-DCMAKE_DISABLE_FIND_PACKAGE_dnnl=ON") == set()
    assert settings_of(tmp_path / "without")["STROP_ONEDNN"] == "OFF"


@pytest.mark.parametrize(("minor", "fetched"), [(7, {"xxhash"}), (12, set())])
def test_a_system_copy_is_passed_over_only_if_it_is_too_old(sources, tmp_path, minor, fetched):
    (tmp_path / "include").mkdir()
    parts = {"MAJOR": 0, "MINOR": minor, "RELEASE": 3}
    header = "".join(f"#define XXH_VERSION_{part}    {n}\n" for part, n in parts.items())
    (tmp_path / "include/xxhash.h").write_text(header)
    # Where a download would have left it.
    shutil.copytree(sources / "xxhash", tmp_path / "build/_deps/strop_xxhash-src")
    assert configure(ROOT, tmp_path / "build", f"-DCMAKE_PREFIX_PATH={tmp_path}") == fetched


def test_flatc_is_built_if_the_system_has_another_version(sources, tmp_path):
    other = tmp_path / "other-flatc"
    other.write_text("#!/bin/sh\necho flatc version 1.12.0\n")
    other.chmod(0o755)
    shutil.copytree(sources / "flatbuffers", tmp_path / "build/_deps/strop_flatbuffers-src")
    assert configure(ROOT, tmp_path / "build", f"-DSTROP_FLATC={other}") == {"flatbuffers"}
    build(tmp_path / "build", "strop_format_strop_headers")
    header = tmp_path / "build/generated/schema/formats/strop/strop_generated.h"
    assert "FLATBUFFERS_VERSION_REVISION == 8" in header.read_text()


def test_fetch_content_with_clang_brings_the_libraries_and_nothing_else(sources, tmp_path):
    folder = tmp_path / "app"
    settings = ["-C", sources / "sources.cmake", f"-DSTROP_SOURCE={ROOT}", "-DSTROP_WERROR=ON"]
    settings += ["-DCMAKE_C_COMPILER=clang-22", "-DCMAKE_CXX_COMPILER=clang++-22"]
    fetched = configure(APP, folder, *settings, "-DSTROP_ONEDNN=OFF", "-DLIBRARIES=strop;static")
    assert {"abseil", "eigen", "flatbuffers", "highway", "libzip", "zlib"} <= fetched
    build(folder, "strop_platform", "strop_microkernels", "strop_kernels", "strop_loader", "all")

    for app in ("app_strop", "app_static"):
        assert_runs_the_model(folder / app)
    (library,) = folder.rglob("libstrop.so")
    needs = re.findall(r"NEEDED.*\[(?:lib)?(.+?)\.so", output_of("readelf", "--dynamic", library))
    assert set(needs) <= {"c", "gcc_s", "ld-linux-x86-64", "m", "stdc++"}
    exports = output_of("nm", "-D", "--defined-only", "-j", library).split()
    assert [name for name in exports if not name.startswith("strop_")] == []

    assert [name for name in settings_of(folder) if re.match("BUILD_|ENABLE_", name)] == []
    targets = output_of("ninja", "-C", folder, "-t", "targets", "all")
    assert not re.search(r"^(dist|distcheck|Nightly):", targets, re.M)
    output_of("cmake", "--install", folder, "--prefix", tmp_path / "installed")
    assert not (tmp_path / "installed").exists()


def test_without_sound_a_wav_file_is_refused(tmp_path):
    # Beside the release build, it comes from the compiler cache.
    folder = ROOT / "build/no-sound"
    settings = ["-DSTROP_SOUND=OFF", "-DSTROP_BUILD_TESTS=OFF"]
    output_of("cmake", "--preset", "release", "-B", folder, *settings, cwd=ROOT)
    build(folder, "strop_cli")
    program = Path(folder, "bin/strop")
    assert not re.search("sndfile|samplerate", output_of("readelf", "--dynamic", program))
    with wave.open(str(tmp_path / "x.wav"), "wb") as file:
        file.setparams((1, 2, 16000, 0, "NONE", ""))
        file.writeframes(bytes(100))
    complaint = Strop(program).fails("run", MODEL, tmp_path / "x.wav")
    assert "x.wav" in complaint
    assert "built with STROP_SOUND=OFF" in complaint
