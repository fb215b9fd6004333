"""The build refuses wrong includes, and source files that are in no layer."""

import shutil
import subprocess
from pathlib import Path

import pytest

from tests.support.build_folder import output_of

ROOT = Path(__file__).resolve().parents[2]


class Checkout:
    """A configured copy of the source, to spoil."""

    def __init__(self, folder):
        self.root = folder / "strop"
        ignored = shutil.ignore_patterns(".*", "build", "tests", "__pycache__")
        shutil.copytree(ROOT, self.root, ignore=ignored)
        output_of("cmake", "-S", self.root, "-B", self.root / "build", "-G", "Ninja")

    def build(self, target="strop_check_includes"):
        command = ["ninja", "-C", self.root / "build", target]
        return subprocess.run(command, capture_output=True, text=True, check=False)

    def build_with(self, file, line, target="strop_check_includes"):
        """Builds with one more line in a file, which may be new."""
        path = self.root / file
        before = path.read_text() if path.exists() else None
        path.parent.mkdir(exist_ok=True)
        path.write_text(f"{before or ''}{line}\n")
        try:
            return self.build(target)
        finally:
            if before is None:
                path.unlink()
            else:
                path.write_text(before)

    def header_in(self, folder):
        return min((self.root / folder).glob("*.h")).relative_to(self.root)


@pytest.fixture(scope="module")
def checkout(tmp_path_factory):
    checkout = Checkout(tmp_path_factory.mktemp("layers"))
    done = checkout.build()
    assert done.returncode == 0, done.stdout
    return checkout


def assert_refused(checkout, file, line, target="strop_check_includes"):
    done = checkout.build_with(file, line, target)
    assert done.returncode != 0
    assert f"{file}: {line}" in done.stdout


@pytest.mark.parametrize(
    ("folder", "header"),
    [
        ("schema/os", "schema/tensor/tensor.h"),
        ("schema/tensor", "schema/graph/graph.h"),
        ("schema/tensor", "unistd.h"),
        ("schema/graph", "schema/ops/window.h"),
        ("schema/ops", "schema/formats/read_model.h"),
        ("schema/formats/onnx", "schema/formats/tflite/reader.h"),
        ("schema/formats/tflite", "schema/formats/strop/reader.h"),
        # A folder does not bring its subfolders.
        ("schema/formats/strop", "schema/formats/strop/writer/writer.h"),
        ("kernels/core", "dnnl.hpp"),
        ("kernels/common", "Eigen/Core"),
        ("kernels/simd", "kernels/eigen/eigen.h"),
        ("kernels/onednn", "kernels/reference/reference.h"),
        # A header does not bring its neighbours.
        ("kernels/microkernels/per_isa", "kernels/microkernels/dispatch.h"),
        # A layer does not bring those that it uses.
        ("optimizer/lowering", "kernels/simd/simd.h"),
        ("apps/cli", "kernels/simd/simd.h"),
    ],
)
def test_a_header_of_the_wrong_layer_is_refused(checkout, folder, header):
    assert_refused(checkout, checkout.header_in(folder), f'#include "{header}"')


@pytest.mark.parametrize(
    "line",
    [
        "#include <schema/graph/graph.h>",
        '#include "../graph/graph.h"',
        '#include "absl/../schema/graph/graph.h"',
        ' #  include"schema/graph/graph.h"',
        '#include_next "schema/graph/graph.h"',
        '#include "schema/graph/graph.h"  // #include <vector>',
        "#include GRAPH_HEADER",
    ],
)
def test_so_is_any_other_way_to_write_it(checkout, line):
    assert_refused(checkout, "schema/tensor/tensor.h", line)


def test_an_example_has_only_the_public_headers(checkout):
    assert_refused(checkout, "apps/examples/classify/main.c", '#include "runtime/api/handles.h"')


def test_building_a_layer_checks_it(checkout):
    assert_refused(checkout, "schema/os/file.cc", '#include "runtime/plan.h"', "strop_platform")


def test_allowed_headers_pass(checkout):
    lines = '#include <vector>\n#include "absl/types/span.h"\n#include "schema/os/file.h"'
    done = checkout.build_with("schema/tensor/tensor.h", lines)
    assert done.returncode == 0, done.stdout


def test_a_file_in_no_layer_is_refused(checkout):
    done = checkout.build_with("kernels/core/stray/stray.h", "#pragma once")
    assert done.returncode != 0
    assert "in no layer" in done.stdout + done.stderr
    assert "kernels/core/stray/stray.h" in done.stdout + done.stderr
