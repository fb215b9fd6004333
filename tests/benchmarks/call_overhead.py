"""Times a call from Python on a one-node model, beside ONNX Runtime in the same process.

The callers take turns in short rounds, so that a drift in the machine's speed hits all alike. The
exit status is 1 if a call costs more with Strop.
"""

import argparse
import statistics
import sys
import time
import timeit
from collections.abc import Callable
from functools import partial

import numpy as np
import onnxruntime
from onnx import TensorProto, helper

import strop

SHAPE = (1, 8)
PEER = "ONNX Runtime: session.run(None, feeds)"


def take_turns(timers: list[Callable[[], float]], rounds: int) -> list[list[float]]:
    """Returns each timer's results."""
    results: list[list[float]] = [[] for _ in timers]
    order = list(range(len(timers)))
    for _ in range(rounds):
        for i in order:
            results[i].append(timers[i]())
        order.reverse()
    return results


def positive(text: str) -> int:
    if int(text) < 1:
        raise argparse.ArgumentTypeError("it must be at least 1")
    return int(text)


def relu_model() -> bytes:
    x, y = (helper.make_tensor_value_info(name, TensorProto.FLOAT, SHAPE) for name in "xy")
    graph = helper.make_graph([helper.make_node("Relu", ["x"], ["y"])], "relu", [x], [y])
    model = helper.make_model_gen_version(graph, opset_imports=[helper.make_opsetid("", 17)])
    content: bytes = model.SerializeToString()
    return content


def make_calls() -> dict[str, Callable[[], object]]:
    """Each has given the expected output once."""
    content = relu_model()
    # One thread leaves ONNX Runtime no pool to wake, which is its cheapest call.
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = 1
    peer = onnxruntime.InferenceSession(content, options, providers=["CPUExecutionProvider"])
    model = strop.load(content)
    stand_in = strop.compat.InferenceSession(content)
    x = np.linspace(-1, 1, np.prod(SHAPE), dtype=np.float32).reshape(SHAPE)
    feeds = {"x": x}
    calls: dict[str, Callable[[], object]] = {
        PEER: lambda: peer.run(None, feeds),
        "Strop: model(x)": lambda: model(x),
        "Strop: model(x=x)": lambda: model(x=x),
        "strop.compat: session.run(None, feeds)": lambda: stand_in.run(None, feeds),
    }
    for call in calls.values():
        np.testing.assert_array_equal(np.asarray(call()), [np.maximum(x, 0)], strict=True)
    return calls


def microseconds_per_call(call: Callable[[], object], count: int) -> float:
    return timeit.timeit(call, timer=time.process_time, number=count) / count * 1e6


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rounds", type=positive, default=31)
    parser.add_argument("--calls", type=positive, default=10_000, help="per caller and round")
    options = parser.parse_args()

    calls = make_calls()
    timers: list[Callable[[], float]] = [
        partial(microseconds_per_call, call, options.calls) for call in calls.values()
    ]
    times = dict(zip(calls, take_turns(timers, options.rounds), strict=True))
    medians = {name: statistics.median(rounds) for name, rounds in times.items()}
    print(f"CPU time per call of Relu on {SHAPE}, over {options.rounds} rounds.\n")
    print("| call | median, us | range, us | speed |")
    print("|---|---|---|---|")
    for name, rounds in times.items():
        print(
            f"| {name} | {medians[name]:.2f} | {min(rounds):.2f} to {max(rounds):.2f}"
            f" | {medians[PEER] / medians[name]:.2f} |"
        )
    if max(medians.values()) > medians[PEER]:
        sys.exit("A call costs more with Strop than with ONNX Runtime.")


if __name__ == "__main__":
    main()
