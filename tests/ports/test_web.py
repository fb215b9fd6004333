"""The npm package, installed from its tarball: models in Node, the API, and the example page."""

import json
import re
import shutil
from pathlib import Path

import numpy as np
import onnx
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from tests.conformance import test_onnx_node_suite as node_suite
from tests.conformance.test_onnx_blocks import matmul_n_bits
from tests.edge.machines import Case, numbered
from tests.models.test_quantized_cases import BIG, RECURRENT, SMALL
from tests.models.test_same_bytes import NearTies, differences
from tests.ports.live_page import serve, start_chromium
from tests.ports.npm_package import ROOT, TOOLS, WITH_TOOLS, ScriptError, install, start_node
from tests.python.models import two_signatures
from tests.support.build_folder import output_of
from tests.support.network import Network

pytestmark = pytest.mark.ports

DEMO = ROOT / "apps/examples/demo"
SIDE_FILE_CASE = "weights_in_side_file"
REFERENCE = ["--backend", "reference"]


@pytest.fixture(scope="module")
def tarball(tmp_path_factory):
    return install(tmp_path_factory.mktemp("app"))


@pytest.fixture(scope="module")
def node(tarball):
    with start_node(tarball.parent) as node:
        yield node


def model_of(shared, name):
    return Case(shared / "cases" / name).model


def check(case, outputs):
    """As Case.check, but a NaN or an infinity may be expected."""
    rules = json.loads((case.folder / "case.json").read_text())["outputs"]
    for actual, file, rule in zip(outputs, numbered(case.folder, "output"), rules, strict=True):
        expected = np.load(file)
        assert (actual.shape, actual.dtype) == (expected.shape, expected.dtype), file
        pair = actual.astype(np.float64), expected.astype(np.float64)
        wrong = np.count_nonzero(~np.isclose(*pair, rtol=0, atol=rule["atol"], equal_nan=True))
        assert wrong <= rule["outliers"] * expected.size, f"{file}: {wrong} values are off"


def relu(path, shape=("batch", 3)):
    network = Network()
    return network.save(path / "relu.onnx", network.op("Relu", network.input("x", shape), name="y"))


# The package


def test_the_package_is_under_a_megabyte_with_gzip(tarball):
    assert tarball.stat().st_size < 1_000_000


def test_the_types_accept_the_manual_and_refuse_mistakes(tarball):
    app = tarball.parent
    examples = re.findall(r"```ts\n(.*?)```", (ROOT / "docs/web.md").read_text(), re.DOTALL)
    assert examples
    mistakes = """
    // @ts-expect-error
    await load("model.onnx");
    // @ts-expect-error
    model.run([[1, 2]]);
    // @ts-expect-error
    model.run([{ picture: new ImageData(1, 1), fit: "fill" }]);
    // @ts-expect-error
    const unchecked: Float32Array = model.run([])[0].data;
    """
    (app / "manual.ts").write_text("".join(examples) + mistakes)
    flags = ["--strict", "--noEmit", "--module", "nodenext", "--target", "es2022"]
    output_of(TOOLS / "bin/tsc", *flags, "manual.ts", cwd=app, **WITH_TOOLS)


# Models


@pytest.mark.parametrize("folder", ["cases", "faults"])
def test_every_shared_case_passes_from_its_original_file(node, shared, folder):
    files = sorted(shared.glob(f"{folder}/*/case.json"))
    assert files
    faults = {}
    for case in (Case(file.parent) for file in files if file.parent.name != SIDE_FILE_CASE):
        try:
            check(case, node.run_model(case.model, case.inputs))
        except (AssertionError, ScriptError) as error:
            faults[case.folder.name] = str(error)
    assert faults == {}


def test_onnx_node_tests_pass_unless_the_program_refuses_them_too(strop, node):
    passed = 0
    for case in sorted(node_suite.SUITE.iterdir()):
        model = case / "model.onnx"
        # NumPy has no bfloat16.
        if not node_suite.has_plain_ports(model) or "bfloat16" in case.name.lower():
            continue
        try:
            for folder in case.glob("test_data_set_*"):
                node_suite.check_data_set(node, model, folder)
            passed += 1
        except ScriptError as error:
            assert error.code in ("invalid", "unsupported"), f"{case.name}: {error}"
            assert node_suite.outcome(strop, case) == "refused", f"{case.name}: {error}"
    assert passed > 0


@pytest.mark.parametrize("name", [*SMALL, *BIG, RECURRENT])
def test_quantized_models_give_the_same_bytes(strop, node, shared, name):
    case = Case(shared / "cases" / name)
    native = strop.run_model(case.model, case.inputs)
    for ours, theirs in zip(node.run_model(case.model, case.inputs), native, strict=True):
        assert_array_equal(ours, theirs, strict=True)


def test_results_near_ties_are_the_same_bytes(strop, node, tmp_path):
    network = NearTies()
    model = network.save(tmp_path / "ties.onnx", *network.outputs)
    ours, native = (
        dict(zip(network.outputs, runner.run_model(model, network.feeds.values()), strict=True))
        for runner in (node, strop)
    )
    assert differences(ours, native) == {}


@pytest.mark.parametrize("scale", [1e-9, 1e-5, 0.02, 3])
def test_requantizing_saturates_as_the_reference_does(strop, node, tmp_path, scale):
    """With the smallest scale, results are far beyond int32."""
    network = Network()
    x = network.random.integers(0, 256, (1, 24, 9, 11), np.uint8)
    network.input("x", x.shape, x.dtype)
    one, zero = np.array(1, np.float32), np.array(0, np.int8)
    outputs = []
    for shape, group in [((24, 24, 1, 1), 1), ((21, 24, 3, 3), 1), ((24, 1, 5, 5), 24)]:
        weights = network.random.integers(-128, 128, shape, np.int8)
        operands = ["x", one / 64, np.array(120, np.uint8), weights, one / 64, zero]
        operands += [np.array(scale, np.float32), np.array(7, np.uint8)]
        outputs.append(network.op("QLinearConv", *operands, group=group))
    model = network.save(tmp_path / "model.onnx", *outputs)
    expected = strop.run_model(model, [x], *REFERENCE)
    for ours, theirs in zip(node.run_model(model, [x]), expected, strict=True):
        assert_array_equal(ours, theirs, strict=True)


@pytest.mark.parametrize("rows", [1, 2, 3, 11])
def test_integer_products_are_exact_at_the_ends_of_their_range(node, tmp_path, rows):
    network = Network()
    x = network.random.choice(np.array([0, 1, 254, 255], np.uint8), (rows, 70))
    weights = network.random.choice(np.array([-128, -1, 127], np.int8), (70, 37))
    network.input("x", x.shape, x.dtype)
    model = network.save(tmp_path / "model.onnx", network.op("MatMulInteger", "x", weights))
    assert_array_equal(node.run_model(model, [x])[0], x.astype(np.int32) @ weights, strict=True)


@pytest.mark.parametrize("rows", [1, 2, 3, 11])
def test_dynamically_quantized_products_agree_with_the_reference(strop, node, tmp_path, rows):
    network = Network()
    x = network.normal(rows, 70)
    weights = network.random.integers(-128, 128, (70, 37), np.int8)
    network.input("x", x.shape)
    y = network.op("DynamicQuantizeMatMul", "x", weights, np.array(0.01, np.float32))
    network.graph.node[0].domain = "com.microsoft"
    model = onnx.load(path := network.save(tmp_path / "model.onnx", y))
    model.opset_import.append(onnx.helper.make_opsetid("com.microsoft", 1))
    onnx.save(model, path)
    assert_allclose(node.run_model(path, [x]), strop.run_model(path, [x], *REFERENCE), rtol=1e-6)


@pytest.mark.parametrize("rows", [1, 9])
@pytest.mark.parametrize("level", [0, 4])
@pytest.mark.parametrize(("bits", "block"), [(4, 32), (4, 128), (8, 32)])
def test_block_quantized_products_agree_with_the_reference(
    strop, node, tmp_path, bits, block, level, rows
):
    x = Network().normal(rows, 200)
    case = matmul_n_bits(x, bits, block, zero_points=True, accuracy_level=level)
    onnx.save(case.model(), path := tmp_path / "model.onnx")
    expected = strop.run_model(path, [x], *REFERENCE)
    assert_allclose(node.run_model(path, [x]), expected, rtol=1e-5, atol=1e-5)


@pytest.mark.parametrize("flags", [[], ["--target", "wasm"], ["--target", "x86-64-avx2"]], ids=str)
@pytest.mark.parametrize(
    "name", ["tiny_resnet8_f32_tflite", "tiny_vww_int8_tflite", SIDE_FILE_CASE]
)
def test_converted_files_run(strop, node, shared, tmp_path, name, flags):
    case = Case(shared / "cases" / name)
    strop.succeeds("convert", case.model, "-o", tmp_path / "model.strop", *flags)
    case.check(node.run_model(tmp_path / "model.strop", case.inputs))


# The API


@pytest.mark.parametrize(
    "name", ["yamnet_int8_tflite", "mobilenet_v2_int8_tflite", "mp_hair_tflite"]
)
def test_ports_are_as_the_program_reports_them(strop, node, shared, name):
    path = model_of(shared, name)
    model = node.ask("return await load(read(path));", path=path)
    report = strop.json("inspect", path)
    for side in ["inputs", "outputs"]:
        for ours, theirs in zip(model[side], report[side], strict=True):
            assert (ours["name"], ours["type"]) == (theirs["name"], theirs["type"])
            fixed = [[n for n in port["shape"] if isinstance(n, int)] for port in (ours, theirs)]
            assert fixed[0] == fixed[1]
            assert len(ours["labels"]) == theirs.get("label_count", 0)
            numbers = (ours["quantization"] or {}) | (ours["normalization"] or {})
            assert numbers.get("zeroPoints") == theirs.get("zero_points")
            for key in ["scales", "mean", "deviation"]:
                assert numbers.get(key, []) == pytest.approx(theirs.get(key, []))


def test_shapes_may_change_and_outputs_outlast_growth_and_release(node, tmp_path):
    script = """
    const model = await load(read(path));
    const { shape } = model.inputs[0];
    const part = Float32Array.of(9, -1, 2, 3).subarray(1);
    const [first] = model.run({ x: { shape: [1, 3], data: part } });
    const [large] = model.run([{ shape: [4e6, 3], data: new Float32Array(12e6).fill(5) }]);
    const [empty] = model.run([{ shape: [0, 3], data: new Float32Array() }]);
    const [again] = model.run([first]);
    model.release();
    model.release();
    return [shape, [...first.data], [...again.data], large.shape, large.data.at(-1), empty.shape,
            await failure(() => model.run([first]))];
    """
    released = "invalid: the model has been released"
    expected = [["batch", 3], [0, 2, 3], [0, 2, 3], [4e6, 3], 5, [0, 3], released]
    assert node.ask(script, path=relu(tmp_path)) == expected


def test_pinned_shapes_take_a_bare_array(node, tmp_path):
    script = """
    const model = await load(read(path), { shapes: { x: [2, 3] } });
    return [model.inputs[0].shape, model.run([new Float32Array(6)])[0].shape];
    """
    assert node.ask(script, path=relu(tmp_path)) == [[2, 3], [2, 3]]


def test_state_lasts_until_it_is_reset(node, shared):
    script = """
    const model = await load(read(path));
    const x = new Float32Array(28 * 28).fill(0.1);
    const run = () => [...model.run([x])[0].data];
    const before = [run(), run()];
    model.reset();
    return [...before, run()];
    """
    first, second, after = node.ask(script, path=model_of(shared, "mnist_lstm_f32_tflite"))
    assert first != second
    assert first == after


def test_each_signature_is_called_by_its_aliases(strop, node, tmp_path):
    script = """
    const model = await load(read(path));
    const x = { shape: [1, 3], data: Float32Array.of(1, -2, 3) };
    return [...model.signatures].map(([name, { inputs, run }]) => {
      const outputs = run(Object.fromEntries(inputs.map(({ alias }) => [alias, x])));
      return [name, inputs.length, [...outputs[0].data]];
    });
    """
    path = two_signatures(tmp_path / "model.tflite")
    calls = node.ask(script, path=path)
    assert len(calls) == 2
    for name, count, values in calls:
        inputs = [np.array([[1, -2, 3]], np.float32)] * count
        assert_allclose(values, strop.run_model(path, inputs, "--signature", name)[0].ravel())


@pytest.mark.parametrize(
    ("options", "expected"),
    [
        ("{}", np.array([10, 40, 20, 50, 30, 60]) / 255),
        ("{ bgr: true, normalization: { mean: [10], deviation: [10] } }", [2, 5, 1, 4, 0, 3]),
        (
            "{ fit: 'letterbox', shape: [1, 3, 3, 2] }",
            np.array([0, 0, 10, 40, 0, 0, 0, 0, 20, 50, 0, 0, 0, 0, 30, 60, 0, 0]) / 255,
        ),
    ],
)
@pytest.mark.parametrize("pixels", [[10, 20, 30, 40, 50, 60], [10, 20, 30, 7, 40, 50, 60, 7]])
def test_pictures_fill_an_input(node, tmp_path, pixels, options, expected):
    script = f"""
    const picture = {{ width: 2, height: 1, data: new Uint8ClampedArray(pixels) }};
    return [...(await load(read(path))).run([{{ picture, ...{options} }}])[0].data];
    """
    path = relu(tmp_path, ["batch", 3, "height", "width"])
    assert_allclose(node.ask(script, path=path, pixels=pixels), expected, rtol=1e-6)


@pytest.mark.parametrize(
    ("inputs", "message"),
    [
        ("[]", "input 'x' is missing"),
        ("[good, good]", "2 inputs are given, but the model takes 1"),
        ("{ y: good }", "there is no input 'y'; the model's inputs are 'x'"),
        ("good.data", "run takes an array of inputs"),
        ("[good.data]", "input 'x' has dynamic dimensions"),
        ("[[1, 2, 3]]", "takes Float32Array, not Array"),
        ("[{ ...good, data: new Int32Array(3) }]", "takes Float32Array, not Int32Array"),
        ("[{ ...good, shape: [2, 3] }]", "input 'x' has 3 elements, but [2, 3] has 6"),
        ("[{ ...good, shape: [3, 1] }]", "input 'x'"),
        ("[{ ...good, shape: [0.5, 6] }]", "whole numbers"),
        ("[{ ...good, shape: new Array(2) }]", "whole numbers"),
        ("[{ shape: good.shape, get data() { return null.samples; } }]", "samples"),
        ("[{ ...good, shape: [-1, -3] }]", "negative"),
        ("[{ picture: null }]", "as an ImageData has"),
        ("[{ picture: { ...picture, width: 2 } }]", "has 3 bytes"),
        ("[{ picture, shape: [1, 3], fit: 'fill' }]", "the fit 'fill' is not one of"),
        ("[{ picture, shape: [1, 3] }]", "picture"),
    ],
)
def test_wrong_inputs_are_named_and_the_model_works_on(node, tmp_path, inputs, message):
    script = f"""
    const model = await load(read(path));
    const good = {{ shape: [1, 3], data: Float32Array.of(-1, 2, 3) }};
    const picture = {{ width: 1, height: 1, data: new Uint8Array(3) }};
    return [await failure(() => model.run({inputs})), [...model.run([good])[0].data]];
    """
    error, values = node.ask(script, path=relu(tmp_path))
    assert error.startswith("invalid: ")
    assert message in error
    assert values == [0, 2, 3]


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("path", "load takes a file's content"),
        ("new Uint8Array()", "empty"),
        ("Buffer.from('<!DOCTYPE html><html>Not found</html>')", "web page"),
        ("read(path), { shapes: null }", "null"),
        ("read(path), { threads: 2 }", "there is no option 'threads'"),
        ("read(path), { precision: 'f8' }", "'f8'"),
        ("read(path), { memoryLimit: -1 }", "memoryLimit"),
        ("read(path), { shapes: { 'é': [1] } }", "a shape is given for 'é'"),
    ],
)
def test_loading_names_what_is_wrong(node, tmp_path, arguments, message):
    error = node.ask(f"return failure(() => load({arguments}));", path=relu(tmp_path))
    assert error.startswith("invalid: ")
    assert message in error


def test_a_refusal_has_the_message_of_the_program(strop, node, shared):
    path = shared / "unsupported/mp_face_attention.tflite"
    code, message = node.ask("return failure(() => load(read(path)));", path=path).split(": ", 1)
    assert code == "unsupported"
    assert message in strop.fails("run", path)


def test_external_data_is_refused_by_name(node, shared):
    path = model_of(shared, SIDE_FILE_CASE)
    assert "'weights.bin'" in node.ask("return failure(() => load(read(path)));", path=path)


@pytest.mark.parametrize("name", ["mnist_onnx", "tiny_kws_int8_tflite"])
@pytest.mark.parametrize("converts", [False, True])
def test_damaged_files_never_stop_webassembly(strop, node, shared, tmp_path, name, converts):
    path = model_of(shared, name)
    if converts:
        strop.succeeds("convert", path, "-o", path := tmp_path / "model.strop", "--target", "wasm")
    script = """
    const file = read(path);
    const outcomes = [];
    for (let i = 0; i < 60; ++i) {
      const damaged = Uint8Array.from(file);
      // The graph is near the ends, and the weights between.
      damaged[(i * 7919) % 1000 + (i % 2) * (file.length - 1000)] ^= 0xC1;
      outcomes.push(await failure(() => load(damaged, { memoryLimit: 1e8 })));
      outcomes.push(await failure(() => load(file.subarray(0, (file.length * i) / 60))));
    }
    return outcomes;
    """
    codes = {outcome.split(":")[0] for outcome in node.ask(script, path=path)}
    assert "invalid" in codes
    assert codes <= {"no failure", "invalid", "unsupported", "out-of-memory"}


@pytest.mark.parametrize(
    ("options", "floats"),
    [
        ("{ memoryLimit: 1e6 }", 10**6),
        # Three of these are just under 2 GB, so it is the module's memory that fails to grow.
        ("{}", (2**31 - 2**20) // 12),
    ],
)
def test_running_out_of_memory_is_an_error_and_the_model_works_on(node, tmp_path, options, floats):
    network = Network()
    y = network.op("Expand", network.input("x", [1]), network.input("size", [1], np.int64))
    path = network.save(tmp_path / "model.onnx", y, network.op("Neg", y), network.op("Exp", y))
    script = f"""
    const model = await load(read(path), {options});
    const run = (size) => model.run([Float32Array.of(7), BigInt64Array.of(BigInt(size))]);
    return [await failure(() => run(floats)), [...run(2)[0].data]];
    """
    error, values = node.ask(script, path=path, floats=floats)
    assert error.startswith("out-of-memory: ")
    assert values == [7, 7]


def test_running_out_of_memory_while_loading_is_an_error(node, shared):
    script = "return failure(() => load(read(path), { memoryLimit: 1000 }));"
    path = model_of(shared, "mp_face_short_tflite")
    assert node.ask(script, path=path).startswith("out-of-memory: ")


def test_a_time_limit_ends_a_run(node, shared):
    script = """
    const model = await load(read(path), { timeLimit: 1e-9 });
    return failure(() => model.run([new Float32Array(32 * 32 * 3)]));
    """
    path = model_of(shared, "tiny_resnet8_f32_tflite")
    assert node.ask(script, path=path).startswith("time-limit: ")


def test_release_lets_go_of_the_memory_of_a_model_that_is_still_held(node, tmp_path):
    script = """
    const { instantiate } = WebAssembly;
    let memory;
    WebAssembly.instantiate = async (...given) => {
      const instance = await instantiate(...given);
      memory = new WeakRef(instance.exports.memory);
      return instance;
    };
    const model = await load(read(path));
    WebAssembly.instantiate = instantiate;
    const isAlive = async () => {
      await new Promise(setImmediate);
      gc();
      return memory.deref() !== undefined;
    };
    const before = await isAlive();
    model.release();
    return [before, await isAlive(), model.inputs.length];
    """
    assert node.ask(script, path=relu(tmp_path)) == [True, False, 1]


# The page


@pytest.fixture(scope="module")
def browser(tarball, tmp_path_factory):
    package = tarball.parent / "node_modules/strop"
    with serve(package) as url, start_chromium(tmp_path_factory.mktemp("profile")) as page:
        yield page, f"{url}/example/"


@pytest.fixture
def page(browser):
    page, url = browser
    page.problems.clear()
    page.open(url)
    yield page
    assert page.problems == []


def test_the_page_classifies_what_is_dropped_on_it(strop, page, shared):
    model = model_of(shared, "mobilenet_v2_int8_tflite")
    picture, labels = (shared / "inputs" / x for x in ["grace_hopper.bmp", "imagenet_labels.txt"])
    page.drop(model, picture, labels)
    assert re.match(r"[\d.]+ ms at best", page.wait_for("#time, #error")[1])
    page.screenshot(ROOT / "build/wasm/page.png")
    assert page.evaluate("crossOriginIsolated") is False
    top = strop.json("run", model, picture, "--labels", labels)["outputs"][0]["top"]
    assert page.texts("li span:first-child") == [each["label"] for each in top]
    scores = map(float, page.texts("li span:nth-child(2)"))
    assert list(scores) == pytest.approx([each["score"] for each in top], rel=0.005)


def test_picked_names_and_labels_stay_text(page, tmp_path):
    markup = "<img src=x onerror=alert(1)>"
    labels = tmp_path / f"<b>{markup}.txt"
    labels.write_text(f"\ufeff{markup}\r\n" + "other\r\n" * 9)
    page.pick("#model-file", Path(shutil.copy(DEMO / "model.onnx", tmp_path / f"{markup}.onnx")))
    page.pick("#picture-file", DEMO / "t_shirt.png")
    assert page.wait_for("li span")[0] == "class 0"
    page.pick("#labels-file", labels)
    assert page.wait_for("li span", "other")[0] == markup
    assert page.texts("#model-name, #labels-name") == [f"{markup}.onnx", labels.name]
    assert page.texts("img, b") == []


@pytest.mark.parametrize(
    ("name", "good"), [("<i>.onnx", "model.onnx"), ("<i>.png", "t_shirt.png")], ids=str
)
def test_the_page_shows_an_error_in_place_of_old_results(page, tmp_path, name, good):
    page.drop(DEMO / "model.onnx", DEMO / "t_shirt.png", DEMO / "labels.txt")
    page.wait_for("li")
    (tmp_path / name).write_text("Not found")
    page.drop(tmp_path / name)
    assert page.wait_for("#error")[0].startswith(f"{name}: ")
    assert page.texts("li, i") == []
    page.drop(DEMO / good)
    assert page.wait_for("li span")[0] == "T-shirt"
    assert page.texts("#error") == [""]


def test_the_page_says_when_a_model_is_no_classifier(page, shared):
    page.drop(model_of(shared, "mp_selfie_tflite"), shared / "inputs/grace_hopper.bmp")
    assert "not one list of scores" in page.wait_for("#error")[0]
