import pytest

from tests.drop_in.onnxruntime_c.builder import HEADER, PACKAGE, Builder
from tests.support.build_folder import BuildFolder
from tests.support.prerequisites import skip_unless_in_ci


@pytest.fixture(scope="session")
def builder(tmp_path_factory):
    if not HEADER.is_file():
        reason = f"ONNX Runtime's headers and library are not in {PACKAGE}; ./dev test fetches them"
        skip_unless_in_ci(reason)
    return Builder(tmp_path_factory.mktemp("ort_clients"))


@pytest.fixture(scope="session")
def library(strop):
    build = BuildFolder(strop)
    if build.is_sanitized:
        pytest.skip("a sanitized library cannot be loaded into a plain program")
    return build.path / "lib/strop/libonnxruntime.so"
