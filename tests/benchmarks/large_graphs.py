"""How the cost of a first result grows from 2,000 to 20,000 nodes, in graphs of several shapes.

python -m tests.benchmarks.large_graphs [PROGRAM] [SHAPE...]
"""

import json
import subprocess
import sys
import tempfile
from collections.abc import Callable
from pathlib import Path

import numpy as np
from onnx import helper

from tests.support.network import Network

SIZES = (2_000, 20_000)
# Each takes an empty network and a count of nodes, and returns the outputs.
Builder = Callable[[Network, int], list[str]]


def layers(net: Network, nodes: int) -> list[str]:
    x = net.input("x", [1, 4, 4, 4])
    for _ in range(nodes // 4):
        ones = np.ones(4, np.float32)
        normed = net.op("BatchNormalization", net.conv(x, 4, 4), ones, ones, ones, ones)
        x = net.op("Tanh", net.op("Add", normed, x))
    return [x]


def elementwise(net: Network, nodes: int) -> list[str]:
    x = net.input("x", [16])
    for _ in range(nodes // 2):
        x = net.op("Tanh", net.op("Add", x, net.normal(16)))
    return [x]


def reshapes(net: Network, nodes: int) -> list[str]:
    x = net.input("x", ["rows", 4])
    for _ in range(nodes // 4):
        turned = net.op("Transpose", x)
        x = net.op("Softmax", net.op("Reshape", turned, net.op("Shape", x)))
    return [x]


def constants(net: Network, nodes: int) -> list[str]:
    total = net.constant(net.normal(512))
    for _ in range(nodes):
        total = net.op("Neg", total)
    return [net.op("Add", net.input("x", [512]), total)]


def branches_of(net: Network, x: str, nodes: int) -> list[str]:
    return [net.op("Softmax", net.op("Mul", x, net.normal(16))) for _ in range(nodes // 2)]


def joined_branches(net: Network, nodes: int) -> list[str]:
    return [net.op("Concat", *branches_of(net, net.input("x", [16]), nodes), axis=0)]


def many_outputs(net: Network, nodes: int) -> list[str]:
    return branches_of(net, net.input("x", [16]), nodes)


def long_skips(net: Network, nodes: int) -> list[str]:
    """As in a U-Net, half of the values live until the way back."""
    down = [net.input("x", [1, 4, 4, 4])]
    for _ in range(nodes // 2):
        down.append(net.conv(down[-1], 4, 4, side=1))
    x = down.pop()
    while down:
        x = net.op("Max", x, down.pop())
    return [x]


def conditions(net: Network, nodes: int) -> list[str]:
    """Each If waits for the one before it, so each begins a stage."""
    x = net.input("x", [1])
    for i in range(nodes // 4):
        branches = {
            f"{side}_branch": helper.make_graph(
                [helper.make_node(op, [x], [f"{side}{i}"])],
                side,
                [],
                [helper.make_empty_tensor_value_info(f"{side}{i}")],
            )
            for side, op in (("then", "Cos"), ("else", "Neg"))
        }
        x = net.op("If", net.op("Greater", x, np.zeros(1, np.float32)), name="", **branches)
    return [x]


BUILDERS: dict[str, Builder] = {
    build.__name__: build
    for build in (
        *(layers, elementwise, reshapes, constants, conditions),
        *(joined_branches, many_outputs, long_skips),
    )
}


def write(shape: str, nodes: int, path: Path) -> Path:
    net = Network()
    return net.save(path, *BUILDERS[shape](net, nodes))


def measure(program: str, model: Path) -> tuple[float, float]:
    """Seconds to the first result, and the process's peak MiB."""
    command = [program, "bench", str(model), "--runs=1", "--threads=1", "--json"]
    report = json.loads(subprocess.check_output(command, stderr=subprocess.DEVNULL))
    return report["first_result_ms"] / 1000, report["peak_rss_mb"]


def main(program: str = "build/release/bin/strop", *shapes: str) -> None:
    print("| Graph | Seconds | Growth | Peak MiB | Growth |\n|---|---|---|---|---|")
    with tempfile.TemporaryDirectory() as scratch:
        for shape in shapes or BUILDERS:
            small, large = (measure(program, write(shape, n, Path(scratch, "m"))) for n in SIZES)
            time = f"{small[0]:.2f}, {large[0]:.2f} | {large[0] / small[0]:.0f}"
            memory = f"{small[1]:.0f}, {large[1]:.0f} | {large[1] / small[1]:.0f}"
            print(f"| {shape.replace('_', ' ')} | {time} | {memory} |", flush=True)


if __name__ == "__main__":
    main(*sys.argv[1:])
