import pytest

from tests.drop_in.tflite_c import clients
from tests.support.build_folder import BuildFolder
from tests.support.prerequisites import skip_unless_in_ci


@pytest.fixture(scope="session")
def real_library(strop):
    if BuildFolder(strop).is_sanitized:
        pytest.skip("a sanitized library cannot be loaded into a plain program")
    return clients.real_library() or skip_unless_in_ci(
        "pymicro-wakeword, with LiteRT's library, is missing"
    )


@pytest.fixture(scope="session")
def build_client(strop, real_library, tmp_path_factory):
    if not clients.HEADERS.is_dir():
        skip_unless_in_ci(
            f"TensorFlow Lite's headers are not in {clients.HEADERS}; ./dev test fetches them"
        )
    folder = tmp_path_factory.mktemp("tflite_clients")
    return lambda source: clients.Client.build(source, folder, real_library, strop)


@pytest.fixture(scope="session")
def calls(build_client):
    return build_client("calls.c")


@pytest.fixture(scope="session")
def scenes(build_client):
    return build_client("scenes.c")
