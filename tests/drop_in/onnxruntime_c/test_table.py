"""The table of functions and the library's symbols, against the real header."""

import ctypes
import re

import pytest

from tests.drop_in.onnxruntime_c.builder import HEADER, ROOT
from tests.support.build_folder import output_of

LIST = ROOT / "apps/drop_in/onnxruntime/entries.def"
ENTRIES = re.findall(r"^([A-Z_]+)\((\w+)\)$", LIST.read_text(), re.MULTILINE)
# The size of ONNX Runtime 1.32's table, and of Strop's.
REAL_SIZE, PADDED_SIZE = 429, 512
FAIL, NOT_IMPLEMENTED = 1, 9
POINTER = ctypes.c_void_p


def call(table, position, result=POINTER, *arguments):
    address = ctypes.cast(table, ctypes.POINTER(POINTER))[position]
    return ctypes.CFUNCTYPE(result, *map(type, arguments))(address)(*arguments)


@pytest.fixture(scope="module")
def base(library):
    function = ctypes.CDLL(str(library)).OrtGetApiBase
    function.restype = POINTER
    return function()


@pytest.fixture(scope="module")
def api(base):
    return call(base, 0, POINTER, ctypes.c_uint32(32))


def read_status(api, address):
    status = POINTER(address)
    answer = call(api, 1, ctypes.c_int, status), call(api, 2, ctypes.c_char_p, status).decode()
    call(api, ENTRIES.index(("DIRECT", "ReleaseStatus")), None, status)
    return answer


def test_positions_and_signatures_are_those_of_the_header(builder):
    # The header is older than the list.
    members = HEADER.read_text().split("struct OrtApi {")[1].split("\n};")[0]
    last = re.findall(r"ORT_API2_STATUS\((\w+)", members)[-1]
    known = ENTRIES[: [name for _, name in ENTRIES].index(last) + 1]
    (builder.folder / "known.def").write_text("".join(f"{kind}({name})\n" for kind, name in known))
    folders = [builder.folder, ROOT, ROOT / "runtime/include"]
    *lines, size = output_of(
        builder.compile("table.cpp", *(f"-I{folder}" for folder in folders))
    ).splitlines()

    assert len(known) == int(size)
    for position, ((kind, name), line) in enumerate(zip(known, lines, strict=True)):
        real_position, real, ours = line.replace(" noexcept", "").split("|")
        assert int(real_position) == position, name
        if kind in ("CHECKED", "DIRECT", "RELEASES"):
            assert ours.replace("strop::ort::", "") == real, name
        elif kind == "OTHER_TABLE":
            assert re.match(r"Ort\w+Api const\* ", real), name
        else:
            assert real.startswith("OrtStatus* ") == (kind != "EMPTY"), name


def test_every_version_up_to_its_own_is_served(base, api):
    assert call(base, 1, ctypes.c_char_p) == b"1.32.0"
    tables = [call(base, 0, POINTER, ctypes.c_uint32(version)) for version in range(34)]
    assert tables == [None, *[api] * 32, None]


def test_no_entry_is_null_and_each_missing_one_says_which_it_is(api):
    assert len(ENTRIES) == REAL_SIZE
    assert all(ctypes.cast(api, ctypes.POINTER(POINTER))[:PADDED_SIZE])
    padding = [("MISSING", str(position)) for position in range(REAL_SIZE, PADDED_SIZE)]
    for position, (kind, name) in enumerate(ENTRIES + padding):
        message = f"Strop does not provide OrtApi's entry {name}"
        if kind in ("IGNORED", "EMPTY"):
            assert call(api, position) is None, name
        elif kind in ("MISSING", "NO_PROVIDER"):
            code = FAIL if kind == "NO_PROVIDER" else NOT_IMPLEMENTED
            assert read_status(api, call(api, position)) == (code, message)
        elif kind == "OTHER_TABLE":
            for other in (0, 100):
                status = call(call(api, position), other)
                assert read_status(api, status) == (NOT_IMPLEMENTED, message)
        elif kind == "RELEASES":
            call(api, position, None, POINTER())


def test_it_exports_two_functions_without_a_version_and_defines_the_versions(library):
    lines = output_of("nm", "--dynamic", "--defined-only", library).splitlines()
    symbols = [line.split()[1:] for line in lines]
    assert sorted(name for kind, name in symbols if kind != "A") == [
        "OrtGetApiBase",
        "OrtSessionOptionsAppendExecutionProvider_CPU",
    ]
    assert {"VERS_1.4.0", "VERS_1.28.2", "VERS_1.32.0"} <= {name for _, name in symbols}
