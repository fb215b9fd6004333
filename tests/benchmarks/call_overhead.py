"""Times calls whose cost is mostly overhead, beside the peers in the same process.

One is a call from Python on a one-node model, beside ONNX Runtime. The other is a frame of a
wake-word model, beside LiteRT's Interpreter and its C library. The callers take turns in short
rounds, so that a drift in the machine's speed hits all alike. The exit status is 1 if a call costs
more with Strop.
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
from tests.benchmarks import wake_word_frames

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


def compare_with_onnx_runtime(rounds: int, count: int) -> bool:
    """Prints a table, and returns whether Strop is at least as fast in each row."""
    calls = make_calls()
    timers: list[Callable[[], float]] = [
        partial(microseconds_per_call, call, count) for call in calls.values()
    ]
    times = dict(zip(calls, take_turns(timers, rounds), strict=True))
    medians = {name: statistics.median(each) for name, each in times.items()}
    print(f"CPU time per call of Relu on {SHAPE}, over {rounds} rounds.\n")
    print("| call | median, us | range, us | speed |")
    print("|---|---|---|---|")
    for name, each in times.items():
        print(
            f"| {name} | {medians[name]:.2f} | {min(each):.2f} to {max(each):.2f}"
            f" | {medians[PEER] / medians[name]:.2f} |"
        )
    return max(medians.values()) <= medians[PEER]


def compare_with_litert(rounds: int) -> bool:
    """The same. Other work on the machine only ever adds time, so the best round counts."""
    print(f"\nThread CPU time per wake-word frame, the best of {rounds} rounds.\n")
    print("| model | API | LiteRT, us | Strop, us | speed |")
    print("|---|---|---|---|---|")
    speeds = []
    for model, api, timers in wake_word_frames.comparisons():
        theirs, ours = map(min, take_turns(timers, rounds))
        speeds.append(theirs / ours)
        print(f"| {model} | {api} | {theirs:.2f} | {ours:.2f} | {speeds[-1]:.2f} |")
    return min(speeds) >= 1


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rounds", type=positive, default=31)
    parser.add_argument("--calls", type=positive, default=10_000, help="per caller and round")
    parser.add_argument("--frame-rounds", type=positive, default=500, help="for wake words")
    options = parser.parse_args()

    verdicts = {
        "ONNX Runtime": compare_with_onnx_runtime(options.rounds, options.calls),
        "LiteRT": compare_with_litert(options.frame_rounds),
    }
    if faster := [peer for peer, is_matched in verdicts.items() if not is_matched]:
        sys.exit(f"A call costs more with Strop than with {' and '.join(faster)}.")


if __name__ == "__main__":
    main()
