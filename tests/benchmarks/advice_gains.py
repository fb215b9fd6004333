"""Checks the profiler against `strop bench`: that its advice gains what it promises.

usage: python -m tests.benchmarks.advice_gains STROP CASES [EXPERIMENT...]
"""

import sys
import tempfile
from collections.abc import Callable, Sequence
from pathlib import Path

import numpy as np
import onnx
from onnx import TensorProto, helper, numpy_helper

from tests.support.program import Strop

Call = list[object]
CHANNELS, SIDE, BLOCKS = 64, 56, 6
PICTURE = [1, SIDE, SIDE, CHANNELS]
# A shared machine's speed keeps changing, so the two sides take short turns, compared pair by pair.
ROUNDS, ROUND_MS = 11, 40


class Network:
    """An ONNX model, written as nested calls."""

    def __init__(self) -> None:
        self.nodes: list[onnx.NodeProto] = []
        self.constants: list[TensorProto] = []
        self.random = np.random.default_rng(1)

    def op(self, op: str, *inputs: str, **attributes: object) -> str:
        name = f"{op}{len(self.nodes)}"
        node = helper.make_node(op, inputs, [name], name)
        node.attribute.extend(helper.make_attribute(*each) for each in attributes.items())
        self.nodes.append(node)
        return name

    def weights(self, *shape: int, mean: float = 0) -> str:
        values = self.random.normal(mean, 0.1, shape).astype(np.float32)
        self.constants.append(numpy_helper.from_array(values, f"w{len(self.constants)}"))
        return self.constants[-1].name

    def integers(self, *values: int) -> str:
        name = f"w{len(self.constants)}"
        self.constants.append(numpy_helper.from_array(np.array(values, np.int64), name))
        return name

    def batch_norm(self, x: str) -> str:
        parameters = (self.weights(CHANNELS, mean=mean) for mean in (1, 0, 0, 1))
        return self.op("BatchNormalization", x, *parameters)

    def separable(self, x: str) -> str:
        x = self.op("Conv", x, self.weights(CHANNELS, 1, 3, 3), group=CHANNELS, pads=[1] * 4)
        return self.op("Conv", self.op("Relu", x), self.weights(CHANNELS, CHANNELS, 1, 1))

    def save(self, path: Path, inputs: dict[str, Sequence[int | str]]) -> Path:
        """The last node gives the output."""
        ports = [helper.make_tensor_value_info(n, TensorProto.FLOAT, s) for n, s in inputs.items()]
        output = helper.make_tensor_value_info(self.nodes[-1].name, TensorProto.FLOAT, None)
        graph = helper.make_graph(self.nodes, "network", ports, [output], self.constants)
        onnx.save(helper.make_model(graph, opset_imports=[helper.make_opsetid("", 17)]), path)
        return path


def mobile_blocks(path: Path, *, norm_first: bool = True) -> Path:
    net = Network()
    x = net.op("Transpose", "x", perm=[0, 3, 1, 2])
    for _ in range(BLOCKS):
        x = net.separable(x)
        x = net.op("Relu", net.batch_norm(x)) if norm_first else net.batch_norm(net.op("Relu", x))
    net.op("Transpose", x, perm=[0, 2, 3, 1])
    return net.save(path, {"x": PICTURE})


def shuffled_blocks(path: Path, *, in_weights: bool) -> Path:
    """ShuffleNet's exchange of channels between two groups, as nodes or as reordered weights."""
    net = Network()
    x = net.op("Transpose", "x", perm=[0, 3, 1, 2])
    for _ in range(BLOCKS):
        x = net.separable(x)
        if not in_weights:
            x = net.op("Reshape", x, net.integers(1, 2, -1, SIDE, SIDE))
            x = net.op("Transpose", x, perm=[0, 2, 1, 3, 4])
            x = net.op("Reshape", x, net.integers(1, -1, SIDE, SIDE))
    net.op("Transpose", net.separable(x), perm=[0, 2, 3, 1])
    return net.save(path, {"x": PICTURE})


def perceptron(path: Path, alpha: float) -> Path:
    net, x = Network(), "x"
    for _ in range(BLOCKS):
        x = net.op("Relu", net.op("Gemm", x, net.weights(256, 256), alpha=alpha))
    return net.save(path, {"x": [64, 256]})


def conditioned_blocks(path: Path) -> Path:
    """Each block adds a second picture, whose dynamic dimensions might be 1 and so broadcast."""
    net = Network()
    x, guide = (net.op("Transpose", name, perm=[0, 3, 1, 2]) for name in ("x", "guide"))
    for _ in range(BLOCKS):
        x = net.op("Relu", net.op("Add", net.separable(x), guide))
    net.op("Transpose", x, perm=[0, 2, 3, 1])
    return net.save(path, {name: [1, "height", "width", CHANNELS] for name in ("x", "guide")})


def quantized_blocks(strop: Strop, path: Path, *kept: str) -> Path:
    samples = path.with_suffix(".samples")
    samples.mkdir()
    np.save(samples / "x.npy", np.random.default_rng(1).random(PICTURE, "f"))
    flags = [word for name in kept for word in ("--keep-float", name)]
    source = mobile_blocks(path.with_suffix(".onnx"))
    strop.succeeds(
        "convert", source, "-o", path, "--quantize", "int8", "--calibrate", samples, *flags
    )
    return path


def experiments(
    strop: Strop, cases: Path, folder: Path
) -> dict[str, Callable[[], tuple[Call, Call]]]:
    """By rule and variant: a call that gets the advice, and one that follows it."""
    one: Call = ["--threads", 1]
    hand = cases / "mp_hand_full_tflite/model.tflite"
    a, b = folder / "a", folder / "b"

    def pinning() -> tuple[Call, Call]:
        np.save(folder / "x.npy", np.ones(PICTURE, np.float32))
        call = [conditioned_blocks(a), folder / "x.npy", folder / "x.npy", *one]
        sizes = f"1x{SIDE}x{SIDE}x{CHANNELS}"
        return call, [*call, "--shape", f"x={sizes}", "--shape", f"guide={sizes}"]

    def tuning() -> tuple[Call, Call]:
        call: Call = [cases / "mp_selfie_tflite/model.tflite", *one, "--tuning-cache"]
        strop.succeeds("tune", *call, a, "--budget", 5)
        return [*call, ""], [*call, a]

    return {
        "unfused-batch-norm": lambda: (
            [mobile_blocks(a, norm_first=False), *one],
            [mobile_blocks(b), *one],
        ),
        "layout/operator": lambda: (
            [shuffled_blocks(a, in_weights=False), *one],
            [shuffled_blocks(b, in_weights=True), *one],
        ),
        "layout/preference": lambda: ([hand, *one, "--layout", "plain"], [hand, *one]),
        "fallback/declined": lambda: ([perceptron(a, 0.5), *one], [perceptron(b, 1.0), *one]),
        "fallback/preference": lambda: ([hand, *one, "--backend", "eigen"], [hand, *one]),
        "fallback/bf16": lambda: (
            [hand, *one, "--max-isa", "avx512", "--precision", "bf16"],
            [hand, *one, "--max-isa", "avx512"],
        ),
        "quantization": lambda: (
            [quantized_blocks(strop, a, "Conv8", "Conv13", "Conv18"), *one],
            [quantized_blocks(strop, b), *one],
        ),
        "precision/bf16": lambda: (
            [perceptron(a, 1.0), *one],
            [a, *one, "--precision", "bf16"],
        ),
        "precision/int8": lambda: (
            [mobile_blocks(a), *one],
            [quantized_blocks(strop, b), *one],
        ),
        "dynamic-shape": pinning,
        "untuned": tuning,
        "threads": lambda: ([hand, "--threads", 32], [hand]),
    }


def runs_for(milliseconds: float) -> Call:
    return ["--runs", max(3, round(ROUND_MS / milliseconds))]


def median_change(pairs: Sequence[Sequence[float]]) -> float:
    return float(np.median([second / first for first, second in pairs])) - 1


def show_gain(strop: Strop, name: str, before: Call, after: Call) -> None:
    profile = strop.json("profile", *before)
    rule, _, variant = name.partition("/")
    findings = (each for each in profile["advice"] if each["rule"] == rule)
    promised = sum(each["ms"] for each in findings if each.get("type", variant) == variant)
    runs = runs_for(profile["median_ms"])
    rounds = [
        [strop.json("bench", *call, *runs)["median_ms"] for call in (before, after)]
        for _ in range(ROUNDS)
    ]
    slow = np.median([pair[0] for pair in rounds])
    shares = f"promised {promised / profile['median_ms']:.0%}, gained {-median_change(rounds):.0%}"
    print(f"{name}: {slow:.3g} ms; {shares}", flush=True)


def main() -> None:
    strop, cases = Strop(Path(sys.argv[1])), Path(sys.argv[2])
    for name in sys.argv[3:] or experiments(strop, cases, Path()):
        with tempfile.TemporaryDirectory() as folder:
            show_gain(strop, name, *experiments(strop, cases, Path(folder))[name]())


if __name__ == "__main__":
    main()
