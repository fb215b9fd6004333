"""The C API, the schemas and the stored operators only grow. Each check is shown to fail, too."""

import pytest

from tests.formats.v1 import promises
from tests.formats.v1.promises import BASELINES, HEADER, SCHEMAS


def edited(text, old, new):
    assert old in text
    return text.replace(old, new, 1)


def test_the_c_api_only_grows():
    assert promises.c_api_breaks(HEADER.read_text()) == []


@pytest.mark.parametrize(
    ("old", "new", "named"),
    [
        ("STROP_API const char* strop_version(void);", "", "strop_version"),
        ("STROP_API const char* strop_version", "const char* strop_version", "strop_version"),
        ("size_t strop_type_size", "int strop_type_size", "strop_type_size"),
        ("int threads)", "size_t threads)", "strop_options_set_threads"),
        ("int threads)", "int threads, bool pinned)", "strop_options_set_threads"),
        ("(*release)(void* context)", "(*release)(void)", "strop_options_add_operator"),
        ("(void* context, const char* message)", "(const char* message)", "strop_log_callback"),
        ("typedef int32_t strop_status", "typedef int64_t strop_status", "strop_status"),
        ("STROP_ERROR_IO = 4", "STROP_ERROR_IO = 40", "STROP_ERROR_IO"),
        ("STROP_FIT_CROP = 1,", "", "STROP_FIT_CROP"),
        ("float offset_y;", "float offset_y; float angle;", "strop_frame_mapping"),
        (
            "float scale_x;\n  float scale_y;",
            "float scale_y; float scale_x;",
            "strop_frame_mapping",
        ),
    ],
)
def test_a_change_to_the_c_api_is_caught(old, new, named):
    [message] = promises.c_api_breaks(edited(HEADER.read_text(), old, new))
    assert named in message


@pytest.mark.parametrize(
    ("old", "new"),
    [
        ("int threads)", "int count)"),
        ("STROP_FIT_CROP = 1,", "STROP_FIT_CROP = 1, STROP_FIT_TILE = 99,"),
        (
            "typedef int32_t strop_fit;",
            "STROP_API void strop_more(void); typedef int32_t strop_fit;",
        ),
    ],
)
def test_the_c_api_may_grow(old, new):
    assert promises.c_api_breaks(edited(HEADER.read_text(), old, new)) == []


@pytest.mark.parametrize("schema", SCHEMAS, ids=lambda path: path.name)
def test_a_schema_only_grows(schema):
    assert promises.schema_breaks(schema) == []


@pytest.mark.parametrize(
    ("name", "old", "new", "breaks"),
    [
        ("strop.fbs", "count:ulong;", "count:uint;", True),
        ("strop.fbs", "optimized:bool;", "optimized:bool = true;", True),
        ("strop.fbs", "blob:uint;", "more:uint; blob:uint;", True),
        ("strop.fbs", "plans_checksum:uint;", "", True),
        ("strop.fbs", "Int, Float,", "Float, Int,", True),
        ("strop.fbs", ", AppCode", "", True),
        ("strop.fbs", "}\n\nroot_type", "more:string (required); } root_type", True),
        ("strop.fbs", "}\n\nroot_type", "more:string; } root_type", False),
        ("strop.fbs", "root_type", "table More { name:string (required); } root_type", False),
        ("plans.fbs", "tuned:bool;\n  tunable:bool;", "tunable:bool; tuned:bool;", True),
        ("plans.fbs", "}\n\nroot_type", "more:uint; } root_type", False),
    ],
)
def test_an_edit_to_a_schema_is_judged(tmp_path, name, old, new, breaks):
    (tmp_path / name).write_text(edited((BASELINES / name).read_text(), old, new))
    assert bool(promises.schema_breaks(tmp_path / name)) == breaks


def test_the_stored_operators_only_grow(strop):
    facts = promises.operator_facts(strop.path.with_name("list_operators"))
    assert promises.operator_breaks(facts) == []


@pytest.mark.parametrize(
    ("old", "new", "breaks"),
    [
        ("graph Lookup", "graph Table", True),
        ("attribute Conv.group Int=1", "attribute Conv.groups Int=1", True),
        ("attribute Conv.group Int=1", "attribute Conv.group Int=2", True),
        ("choice Pad.mode=edge\n", "", True),
        ("graph Conv\n", "graph Conv\nrequired Conv.more\n", True),
        ("graph Conv\n", "graph Conv\nattribute Conv.more Int=0\n", False),
        ("graph Conv\n", "graph Conv\ngraph More\nrequired More.size\n", False),
    ],
)
def test_an_edit_to_the_operators_is_judged(old, new, breaks):
    facts = edited((BASELINES / "operators.txt").read_text(), old, new)
    assert bool(promises.operator_breaks(set(facts.splitlines()))) == breaks
