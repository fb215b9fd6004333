"""Processor time for voice detection at a microphone's pace, beside the same calls back to back.

PYTHONPATH=build/release/python python -m tests.benchmarks.real_time silero_vad.onnx
"""

import sys
import time
from collections.abc import Callable

import numpy as np
import onnxruntime

import strop

RATE, FRAME, CONTEXT = 16000, 512, 64
FRAMES = 150


def processor_microseconds(call: Callable[[], object], pause: float) -> float:
    """Per frame, on all of the process's threads."""
    call()
    start = time.process_time()
    for _ in range(FRAMES):
        call()
        if pause:
            time.sleep(pause)
    return (time.process_time() - start) / FRAMES * 1e6


def main(path: str) -> None:
    feeds = {
        "input": np.random.default_rng(0).normal(0, 0.1, (1, CONTEXT + FRAME)).astype(np.float32),
        "state": np.zeros((2, 1, 128), np.float32),
        "sr": np.array(RATE),
    }

    def report(name: str, call: Callable[[], object]) -> None:
        busy, paced = (processor_microseconds(call, pause) for pause in (0, FRAME / RATE))
        print(f"{name}: {busy:.0f} us back to back, {paced:.0f} us in real time")

    report("only sleeping", lambda: None)
    model = strop.load(path)
    report("Strop", lambda: model(**feeds))
    peer = onnxruntime.InferenceSession(path)
    report("ONNX Runtime", lambda: peer.run(None, feeds))


if __name__ == "__main__":
    main(sys.argv[1])
