"""ONNX's own node tests, from the pinned package. Each passes or is refused with its reason."""

import re
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import onnx
from onnx import numpy_helper

from tests.conformance.onnx_models import oracle

SUITE = Path(onnx.__file__).parent / "backend/test/data/node"
README = Path(__file__).parents[2] / "README.md"
# Those of onnx.backend.test, which allows bfloat16 two units in the last place.
RELATIVE, ABSOLUTE, RELATIVE_FOR_BFLOAT16 = 1e-3, 1e-7, 2**-6
# Their expected outputs are one draw of NumPy's generator.
RANDOM = re.compile(r"test_bernoulli.*_expanded")
REFUSAL = re.compile(
    r"unsupported operators?:\n  \S+"
    r"|the element type \w+ is (not )?supported"
    r"|is an? \w+; only dense tensors"
    r"|\(\w+\): .*not supported"
)


def promised_counts():
    """How many cases pass, and of how many, as the README says."""
    found = re.search(r"([\d,]+)\s+of\s+ONNX's\s+([\d,]+)\s+node\s+tests", README.read_text())
    assert found, "README.md no longer says how many node tests pass"
    return [int(number.replace(",", "")) for number in found.groups()]


def read_tensors(folder, kind):
    count = len(list(folder.glob(f"{kind}_*.pb")))
    tensors = [onnx.load_tensor(folder / f"{kind}_{i}.pb") for i in range(count)]
    return [numpy_helper.to_array(tensor) for tensor in tensors]


def as_in_npy(array):
    return array.astype(np.float32) if array.dtype.name == "bfloat16" else array


def saturated_matmul(_model, inputs, stored):
    """The stored result wraps round where the specification saturates."""
    a, a_scale, a_zero, b, b_scale, b_zero, scale, zero = (x.astype(float) for x in inputs)
    exact = np.rint((a - a_zero) @ (b - b_zero) * a_scale * b_scale / scale) + zero
    np.testing.assert_allclose(exact.astype(int).astype(np.int8), stored, atol=1)
    return exact.clip(-128, 127).astype(np.int8)


def exact_inverse_dft(_model, inputs, stored):
    """The stored result has rounding errors of 2e-7, twice the tolerance, where it should be 0."""
    signal = np.fft.ifft(inputs[0].astype(float) @ [1, 1j], axis=1)
    exact = np.stack([signal.real, signal.imag], axis=-1).astype(np.float32)
    np.testing.assert_allclose(exact, stored, rtol=RELATIVE, atol=2 * ABSOLUTE)
    return exact


def corners_on_whole_pixels(model, inputs, stored):
    """The scales ask for a fraction of a pixel, and the stored result has the last corner there.

    ONNX Runtime has it on the last pixel of the output, so that the corners are the input's.
    """
    proto = onnx.load(model)
    (aligned,) = oracle(proto, {x.name: a for x, a in zip(proto.graph.input, inputs, strict=True)})
    assert aligned.shape == stored.shape
    np.testing.assert_allclose(aligned[..., 0, -1], inputs[0][..., 0, -1], rtol=RELATIVE)
    assert not np.allclose(stored[..., 0, -1], inputs[0][..., 0, -1], rtol=RELATIVE)
    return aligned


def correction_for(name):
    """Cases whose stored output is faulty are held to the right one, and not counted."""
    if re.fullmatch(r"test_resize_downsample_scales_(linear|cubic)_align_corners", name):
        return corners_on_whole_pixels
    if re.fullmatch(r"test_qlinearmatmul_.D_int8_.*", name):
        return saturated_matmul
    return exact_inverse_dft if re.fullmatch(r"test_dft_inverse(_opset19)?", name) else None


def check_data_set(strop, model, folder):
    inputs, wanted = read_tensors(folder, "input"), read_tensors(folder, "output")
    if correct := correction_for(model.parent.name):
        wanted = [correct(model, inputs, wanted[0])]
    outputs = strop.run_model(model, map(as_in_npy, inputs), "--threads", 1)
    for actual, stored in zip(outputs, wanted, strict=True):
        expected = as_in_npy(stored)
        assert (actual.dtype, actual.shape) == (expected.dtype, expected.shape)
        if expected.dtype.kind != "f":
            np.testing.assert_array_equal(actual, expected)
        elif not RANDOM.fullmatch(model.parent.name):
            relative = RELATIVE if stored is expected else RELATIVE_FOR_BFLOAT16
            np.testing.assert_allclose(actual, expected, rtol=relative, atol=ABSOLUTE)


def has_plain_ports(model):
    graph = onnx.load(model).graph
    plain = {*range(1, 8), *range(9, 14), onnx.TensorProto.BFLOAT16}
    return all(port.type.tensor_type.elem_type in plain for port in [*graph.input, *graph.output])


def outcome(strop, case):
    """Returns "passed", "refused" or "uncounted", or else what went wrong."""
    model = case / "model.onnx"
    data_sets = sorted(case.glob("test_data_set_*"))
    assert data_sets
    try:
        if not has_plain_ports(model):
            strop.succeeds("inspect", model)
            return "it loads, although Strop lacks the type of a port"
        for folder in data_sets:
            check_data_set(strop, model, folder)
    except AssertionError as error:
        refused = str(error).startswith("exit status 1:") and REFUSAL.search(str(error))
        return "refused" if refused else str(error)
    return "uncounted" if RANDOM.fullmatch(case.name) or correction_for(case.name) else "passed"


def test_each_case_passes_or_is_refused_by_name(strop):
    cases = sorted(SUITE.iterdir())
    fewest_passes, suite_size = promised_counts()
    assert len(cases) == suite_size
    with ThreadPoolExecutor(2) as pool:
        outcomes = list(pool.map(lambda case: outcome(strop, case), cases))
    counts = {kind: outcomes.count(kind) for kind in ["passed", "refused", "uncounted"]}
    print(counts)
    faults = [
        f"{case.name}: {x}" for case, x in zip(cases, outcomes, strict=True) if x not in counts
    ]
    assert not faults, "\n".join(faults)
    assert counts["passed"] >= fewest_passes
