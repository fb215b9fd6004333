"""OrtValue and I/O binding. Each script runs with onnxruntime as `ort`, and with strop.compat."""

import numpy as np
import onnx
import onnxruntime
import pytest
from onnx import helper

import strop
from tests.python import models
from tests.python.likeness import assert_alike, is_refused

both = pytest.mark.parametrize("ort", [onnxruntime, strop.compat], ids=["ONNX Runtime", "Strop"])


def rows(count=4):
    return np.arange(count * 3, dtype=np.float32).reshape(count, 3)


def compare(script):
    assert_alike(script(strop.compat), script(onnxruntime))


def described(value):
    return [
        (value.shape(), value.data_type(), value.element_type(), value.tensor_size_in_bytes()),
        (value.device_name(), value.has_value(), value.is_tensor(), value.is_sparse_tensor()),
        value.is_tensor_sequence(),
        value.numpy().copy(),
    ]


def bound(ort, a, b):
    session = ort.InferenceSession(models.difference_and_sum())
    binding = session.io_binding()
    binding.bind_cpu_input("a", a)
    binding.bind_input("b", "cpu", 0, np.float32, b.shape, b.ctypes.data)
    return session, binding


@pytest.mark.parametrize("dtype", ["bool", "int8", "uint16", "int64", "float16", "float64"])
def test_values_of_each_type(dtype):
    def script(ort):
        array = rows().astype(dtype)
        value = ort.OrtValue.ortvalue_from_numpy(array)
        blank = ort.OrtValue.ortvalue_from_shape_and_type([4, 3], value.element_type())
        blank.update_inplace(array)
        strided = ort.OrtValue.ortvalue_from_numpy(array.T)
        return [*map(described, (value, blank, strided)), value.data_ptr() == array.ctypes.data]

    compare(script)


def test_values_share_memory_through_dlpack():
    def script(ort):
        array = rows()
        values = [ort.OrtValue.from_dlpack(each) for each in (array, array.__dlpack__())]
        array[0] = 7
        return [*map(described, values), np.from_dlpack(values[0]), np.asarray(values[1], "d")]

    compare(script)


def test_bits_read_as_another_type():
    def script(ort):
        bits = rows().astype(np.float16).view(np.uint16)
        value = ort.OrtValue.ortvalue_from_numpy_with_onnx_type(bits, onnx.TensorProto.FLOAT16)
        return described(value)

    compare(script)


def test_running_on_values():
    def script(ort):
        session = ort.InferenceSession(models.difference_and_sum())
        feed = {"a": rows() * 3, "b": rows()}
        values = {name: ort.OrtValue.ortvalue_from_numpy(x) for name, x in feed.items()}
        return [
            session.run(None, {**feed, "a": values["a"]}),
            [described(each) for each in session.run_with_ort_values(None, values)],
            [described(each) for each in session.run_with_ort_values(["sum"], values)],
        ]

    compare(script)


def test_bound_memory_is_read_and_written_by_each_run():
    def script(ort):
        a, b, total = rows() * 3, rows(), np.zeros((4, 3), np.float32)
        session, binding = bound(ort, a, b)
        binding.bind_output("sum", "cpu", 0, np.float32, total.shape, total.ctypes.data)
        binding.bind_output("difference")
        seen = [[each.has_value() for each in binding.get_outputs()]]
        session.run_with_iobinding(binding)
        kept = binding.get_outputs()[1]
        seen += [total.copy(), binding.copy_outputs_to_cpu()]
        a += 100
        b *= 2
        session.run_with_iobinding(binding, ort.RunOptions())
        return [seen, total, kept.numpy(), binding.get_outputs()[0].data_ptr() == total.ctypes.data]

    compare(script)


def test_an_output_becomes_the_next_input():
    def script(ort):
        b = rows()
        session, binding = bound(ort, rows(), b)
        for _ in range(3):
            binding.bind_output("sum")
            session.run_with_iobinding(binding)
            binding.bind_ortvalue_input("a", binding.get_outputs()[0])
        return binding.copy_outputs_to_cpu()

    compare(script)


def test_an_output_in_an_inputs_memory():
    def script(ort):
        node = helper.make_node("Add", ["past", "step"], ["present"])
        shape = [4, 3]
        model = models.onnx_model([node], {"past": shape, "step": shape}, {"present": shape})
        session = ort.InferenceSession(model)
        cache = ort.OrtValue.ortvalue_from_numpy(rows())
        binding = session.io_binding()
        binding.bind_ortvalue_input("past", cache)
        binding.bind_cpu_input("step", rows())
        binding.bind_ortvalue_output("present", cache)
        for _ in range(3):
            session.run_with_iobinding(binding)
        return cache.numpy()

    compare(script)


@both
def test_mistakes_are_runtime_errors(ort):
    b = rows()
    session, binding = bound(ort, rows(), b)

    def run_into(shape, dtype=np.float32):
        binding.bind_ortvalue_output("sum", ort.OrtValue.ortvalue_from_shape_and_type(shape, dtype))
        session.run_with_iobinding(binding)

    mistakes = {
        "no output": lambda: session.run_with_iobinding(binding),
        "input": lambda: binding.bind_cpu_input("c", b),
        "small": lambda: run_into([3, 3]),
        "large": lambda: run_into([5, 3]),
        "type": lambda: run_into([4, 3], np.int32),
        "device": lambda: ort.OrtValue.ortvalue_from_numpy(b, "cuda"),
        "size": lambda: ort.OrtValue.ortvalue_from_numpy(b).update_inplace(rows(5)),
        "cleared": lambda: (binding.clear_binding_inputs(), run_into([4, 3])),
    }
    assert [name for name, each in mistakes.items() if not is_refused(each, RuntimeError)] == []
