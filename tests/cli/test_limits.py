"""Models at and past Strop's limits, in a process with little memory, stack and processor time."""

import json
import resource

import numpy as np
import onnx
import pytest
from onnx import helper

from tests.benchmarks import large_graphs
from tests.conformance import tflite_models
from tests.support.build_folder import BuildFolder
from tests.support.network import Network

MIB = 1 << 20
CAPS = {resource.RLIMIT_DATA: 1024 * MIB, resource.RLIMIT_STACK: MIB // 2, resource.RLIMIT_CPU: 20}


@pytest.fixture(scope="module")
def capped(strop):
    """Runs a model on made-up inputs, and returns the report or, for a failure, the message."""
    if BuildFolder(strop).is_sanitized:
        pytest.skip("the sanitizer needs more of each")

    def set_caps():
        for kind, most in CAPS.items():
            resource.setrlimit(kind, (most, most))

    def capped(model, *flags, status=1):
        done = strop(
            "bench", model, "--runs=1", "--threads=1", "--json", *flags, preexec_fn=set_caps
        )
        assert done.returncode == status, done.stderr
        assert status == 0 or model.name in done.stderr
        return done.stderr if status else json.loads(done.stdout)

    return capped


def ints(*values):
    return np.array(values, np.int64)


def subgraph(nodes, inputs, outputs):
    return helper.make_graph(
        nodes, "inner", inputs, list(map(helper.make_empty_tensor_value_info, outputs))
    )


@pytest.mark.parametrize("shape", large_graphs.BUILDERS)
def test_a_graph_of_twenty_thousand_nodes_runs(capped, shape, tmp_path):
    model = large_graphs.write(shape, 20_000, tmp_path / "large.onnx")
    assert capped(model, status=0)["runs"] == 1


def test_the_limit_on_rank(capped, tmp_path):
    def model(rank):
        net = Network()
        return net.save(tmp_path / "m.onnx", net.op("Neg", net.input("x", [2] * rank)))

    capped(model(10), status=0)
    assert "input 'x': a tensor has 11 axes; the limit is 10" in capped(model(11))


def test_the_limit_on_nodes(capped, tmp_path):
    net = Network()
    path = net.save(tmp_path / "m.onnx", net.op("Neg", net.input("x", [1])))
    # Protocol buffers that are joined merge, so this repeats the node.
    more = onnx.ModelProto(graph=onnx.GraphProto(node=net.graph.node)).SerializeToString()
    path.write_bytes(path.read_bytes() + more * 250_000)
    assert "more nodes than the limit of 250000" in capped(path)


def test_the_limit_on_nodes_of_a_tflite_file(capped, tmp_path):
    model = tflite_models.Model()
    (result,) = model.add("NEG", [model.input(np.zeros(1, np.float32))])
    model.graph.operators += [tflite_models.schema.OperatorT()] * 250_000
    path = model.save(tmp_path / "m.tflite", [result])
    assert "more nodes than the limit of 250000" in capped(path)


@pytest.mark.parametrize("op", ["If", "Loop"])
def test_the_limit_on_nesting(capped, op, tmp_path):
    def model(depth):
        net = Network()
        net.input("x", [1])
        net.input("no", [], bool)
        net.graph.initializer.append(onnx.numpy_helper.from_array(np.array(1, np.int64), "once"))
        node = net.graph.node.add()
        for level in range(depth):
            node.op_type = op
            node.output.append(f"y{level}")
            if op == "If":
                other = subgraph([helper.make_node("Abs", ["x"], [f"a{level}"])], [], [f"a{level}"])
                node.input.append("no")
                node.attribute.append(helper.make_attribute("then_branch", other))
                inner = helper.make_attribute("else_branch", subgraph([], [], [f"y{level + 1}"]))
            else:
                node.input.extend(["once", "", "x"])
                names = [f"{name}{level}" for name in ("count", "goes", "carried")]
                ports = list(map(helper.make_empty_tensor_value_info, names))
                inner = helper.make_attribute(
                    "body", subgraph([], ports, [names[1], f"y{level + 1}"])
                )
            node.attribute.append(inner)
            node = node.attribute[-1].g.node.add()
        node.CopyFrom(helper.make_node("Neg", ["x"], [f"y{depth}"]))
        # Python's protocol buffers can write, but not copy, what is nested so deep.
        head = onnx.ModelProto(ir_version=8, opset_import=[helper.make_opsetid("", 17)])
        net.graph.output.append(helper.make_empty_tensor_value_info("y0"))
        graph = net.graph.SerializeToString()
        length = bytes([len(graph) & 127 | 128, len(graph) >> 7])
        (tmp_path / "m.onnx").write_bytes(head.SerializeToString() + b"\x3a" + length + graph)
        return tmp_path / "m.onnx"

    capped(model(32), status=0)
    assert "more than 32 deep" in capped(model(33))


def test_a_tensor_past_the_machines_memory_is_refused_by_name(capped, tmp_path):
    net = Network()
    huge = net.op("ConstantOfShape", ints(1 << 19, 1 << 19), name="huge")
    total = net.op("Add", net.op("ReduceMax", huge), net.input("x", [1]))
    message = capped(net.save(tmp_path / "m.onnx", total))
    assert (
        "node 'huge' (ConstantOfShape): its output of shape 524288x524288 takes 1024.0 GiB"
        in message
    )
    assert "all that this process may use" in message


def test_a_constant_that_grows_too_much_is_left_to_the_run(strop, tmp_path):
    def ops_for(side):
        net = Network()
        ones = net.op("Expand", np.ones(1, np.float32), ints(side, side))
        total = net.op("Add", net.op("ReduceMax", ones), net.input("x", [1]))
        model = net.save(tmp_path / "m.onnx", total)
        assert strop.run_model(model, [np.ones(1, np.float32)])[0].item() == 2
        return [node["op"] for node in strop.json("inspect", model)["nodes"]]

    assert "Expand" not in ops_for(1024)
    assert "Expand" in ops_for(4097)


def test_so_is_one_that_takes_too_much_work(strop, tmp_path):
    net = Network()
    ones = net.op("Expand", np.ones(1, np.float32), ints(1024, 1024))
    model = net.save(
        tmp_path / "m.onnx", net.op("Add", net.op("MatMul", ones, ones), net.input("x", [1]))
    )
    assert "MatMul" in [node["op"] for node in strop.json("inspect", model)["nodes"]]
    assert np.all(strop.run_model(model, [np.ones(1, np.float32)])[0] == 1025)


def wide_model(folder, mebibytes, count):
    net = Network()
    x = net.op("Expand", net.input("x", [1]), ints(mebibytes * MIB // 4))
    return net.save(folder / "m.onnx", *(net.op("Add", x, net.normal(1)) for _ in range(count)))


def test_the_memory_limit_covers_what_is_alive_at_once(capped, tmp_path):
    model = wide_model(tmp_path, 4, 4)
    capped(model, "--memory-limit=32", status=0)
    assert "at once, which is past the memory limit of 12.0 MiB" in capped(
        model, "--memory-limit=12"
    )


def test_memory_that_the_system_refuses_is_an_error(capped, tmp_path):
    assert "memory" in capped(wide_model(tmp_path, 512, 3))


def endless_loop(folder, stacks, after_a_layer=False):
    net = Network()
    ports = list(map(helper.make_empty_tensor_value_info, ["count", "goes", "value"]))
    outputs = ["goes", "next", "next"][: 3 if stacks else 2]
    body = subgraph([helper.make_node("Neg", ["value"], ["next"])], ports, outputs)
    x = net.input("x", [4096])
    if after_a_layer:
        x = net.op("MatMul", x, net.normal(4096, 16))
    net.op("Loop", "", "", x, name="endless", body=body)
    net.graph.node[-1].output.extend(["stack"] * stacks)
    return net.save(folder / "m.onnx", "stack" if stacks else "endless")


def test_an_endless_loop_stops_at_the_time_limit(capped, strop, tmp_path):
    model = endless_loop(tmp_path, stacks=False)
    complaint = "node 'endless' (Loop): the run passed its time limit of 0.05 s"
    assert complaint in capped(model, "--time-limit=0.05")
    for command in (["profile"], ["compare"], ["tune", "--tuning-cache", tmp_path / "cache"]):
        assert complaint in strop.fails(*command, model, "--time-limit=0.05")


def test_the_time_limit_holds_for_a_compressed_copy(strop, tmp_path):
    model, samples = endless_loop(tmp_path, stacks=False, after_a_layer=True), tmp_path / "samples"
    samples.mkdir()
    np.save(samples / "0.npy", np.ones(4096, np.float32))
    convert = ["convert", model, "-o", tmp_path / "out.strop", "--time-limit=0.05"]
    for flags in (["--weights=f16", "--target=armhf"], ["--quantize=int8", "--calibrate", samples]):
        assert "passed its time limit" in strop.fails(*convert, *flags)


def test_an_endless_loop_that_stacks_stops_at_the_memory_limit(capped, tmp_path):
    message = capped(endless_loop(tmp_path, stacks=True), "--memory-limit=64")
    assert "would pass the memory limit of 64.0 MiB" in message
