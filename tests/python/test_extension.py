"""The extension as a binary: what it needs, what it offers, and how it takes wrong use."""

import ast
from pathlib import Path

import abi3info
import numpy as np
import pytest
from abi3info.models import PyVersion
from elftools.elf.elffile import ELFFile

import strop
from strop import _native
from tests.python import models
from tests.python.interpreter import run_code

BINARY = Path(_native.__file__)
X = np.ones(3, np.float32)


def dynamic_symbols(*, defined):
    with BINARY.open("rb") as file:
        return {
            symbol.name
            for symbol in ELFFile(file).get_section_by_name(".dynsym").iter_symbols()
            if symbol["st_info"]["bind"] != "STB_LOCAL"
            and (symbol["st_shndx"] != "SHN_UNDEF") == defined
        }


def test_it_needs_only_the_stable_abi_of_python_3_11():
    assert BINARY.name == "_native.abi3.so"
    stable = {
        symbol.name
        for symbol, entry in (abi3info.FUNCTIONS | abi3info.DATAS).items()
        if entry.added <= PyVersion(3, 11)
    }
    needed = {name for name in dynamic_symbols(defined=False) if name.startswith(("Py", "_Py"))}
    assert "PyType_FromSpec" in needed
    assert needed - stable == set()
    # The macro Py_DECREF calls it, and in 3.11 knows nothing of immortal objects.
    assert "_Py_Dealloc" not in needed


def test_it_exports_only_its_entry_point():
    assert dynamic_symbols(defined=True) == {"PyInit__native"}


def test_the_stub_declares_what_it_has():
    def declared(scope):
        return {
            node.name: declared(node) if isinstance(node, ast.ClassDef) else None
            for node in scope.body
            # Those with a decorator describe plain dictionaries.
            if isinstance(node, ast.ClassDef | ast.FunctionDef) and not node.decorator_list
        }

    def defined(scope):
        return {
            name: defined(value) if isinstance(value, type) else None
            for name, value in vars(scope).items()
            if callable(value)
        }

    assert declared(ast.parse(BINARY.with_name("_native.pyi").read_text())) == defined(_native)


def test_a_model_that_was_never_initialised_refuses_a_call():
    with pytest.raises(TypeError, match="not initialised"):
        strop.Model.__new__(strop.Model)(X)


def test_a_model_is_initialised_only_once():
    model = strop.load(models.mirror())
    with pytest.raises(TypeError, match="already initialised"):
        model.__init__(model._session)
    np.testing.assert_array_equal(model(X), [X])


def test_a_model_takes_only_a_session():
    with pytest.raises(TypeError, match="wrong class"):
        _native.Caller(object(), 0, (), (), {}, print)


@pytest.mark.parametrize("index", ["1", 1.0, None, 2**31, -(2**70)])
def test_a_tensor_index_that_is_no_c_int_is_a_type_error(index):
    interpreter = strop.compat.Interpreter(model_content=models.mirror())
    with pytest.raises(TypeError, match="integer"):
        interpreter.get_tensor(index)


def test_a_tensor_index_may_be_a_numpy_integer():
    interpreter = strop.compat.Interpreter(model_content=models.mirror(shape=[3]))
    interpreter.allocate_tensors()
    interpreter.set_tensor(np.int32(0), X)
    np.testing.assert_array_equal(interpreter.get_tensor(np.uint64(0)), X)


def test_a_numpy_of_a_later_abi_is_refused():
    code = """
    import ctypes, sys, numpy
    core = next(each for name, each in sys.modules.items() if name.endswith("_multiarray_umath"))
    version = ctypes.CFUNCTYPE(ctypes.c_uint)(lambda: 0x03000000)
    table = (ctypes.c_void_p * 1)(ctypes.cast(version, ctypes.c_void_p))
    ctypes.pythonapi.PyCapsule_New.restype = ctypes.py_object
    core._ARRAY_API = ctypes.pythonapi.PyCapsule_New(table, None, None)
    try:
        import strop
    except ImportError as error:
        print(error)
    """
    assert "needs NumPy 1 or 2" in run_code(code)
