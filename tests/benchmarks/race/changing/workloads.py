"""The sizes that each model is called with, and seeded inputs for them. Imports only NumPy."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from itertools import product

import numpy as np
from numpy.random import Generator

from tests.benchmarks.race.runners import Arrays

# The shape of a model's first input.
Size = tuple[int, ...]
# The values that each axis may take.
Grid = tuple[Sequence[int], ...]

FIRST_WORD, LAST_WORD = 1000, 30000
FIRST_PHONEME, LAST_PHONEME = 14, 60
MEMORY_SIZES = 300


def text(random: Generator, size: Size) -> Arrays:
    words = random.integers(FIRST_WORD, LAST_WORD, size)
    return [words, np.ones_like(words), np.zeros_like(words)]


def sentences(random: Generator, size: Size) -> Arrays:
    """Spoken at normal speed, without noise."""
    batch, length = size
    phonemes = random.integers(FIRST_PHONEME, LAST_PHONEME, size)
    return [phonemes, np.full(batch, length), np.array([0, 1, 0], np.float32)]


def pixels(random: Generator, size: Size) -> Arrays:
    return [random.random(size, np.float32) * 255]


def scaled_pixels(random: Generator, size: Size) -> Arrays:
    return [random.random(size, np.float32) * 2 - 1]


def shuffled(sizes: list[Size]) -> list[Size]:
    return [sizes[i] for i in np.random.default_rng(0).permutation(len(sizes))]


@dataclass(frozen=True)
class Workload:
    make_inputs: Callable[[Generator, Size], Arrays]
    timed_grid: Grid
    # Of the timed grid's sizes, how many are drawn. Enough for up to a second of calls.
    calls: int
    memory_grid: Grid
    # Such a model rounds its activations, so two runtimes agree only in direction.
    quantized: bool = False

    def inputs(self, size: Size) -> Arrays:
        return self.make_inputs(np.random.default_rng(size), size)

    def timed_sizes(self) -> list[Size]:
        """All differ. The first is for start-up, and is not timed."""
        return shuffled(list(product(*self.timed_grid)))[: self.calls]

    def checked_sizes(self) -> list[Size]:
        sizes = self.timed_sizes()
        return [sizes[1], sizes[len(sizes) // 2], sizes[-1]]

    def memory_sizes(self, count: int) -> list[Size]:
        """The grid's smallest, since there are so many to run."""
        return shuffled(sorted(product(*self.memory_grid), key=math.prod)[:count])


def span(first: int, last: int, step: int = 1) -> range:
    return range(first, last + 1, step)


ONE, COLOURS, LINE_HEIGHT = [1], [3], [48]
TOKENS = span(4, 63)
TEXTS, MANY_TEXTS = (ONE, TOKENS), (span(1, 16), TOKENS)
PICTURES = (ONE, COLOURS, span(96, 320, 32), span(96, 320, 32))
MANY_PICTURES = (span(1, 4), COLOURS, span(32, 320, 32), span(32, 320, 32))
MANY_LINES = (span(1, 4), COLOURS, LINE_HEIGHT, span(32, 320))

WORKLOADS = {
    "minilm": Workload(text, TEXTS, 60, MANY_TEXTS),
    "minilm_int8": Workload(text, TEXTS, 60, MANY_TEXTS, quantized=True),
    "piper": Workload(sentences, (ONE, span(30, 90, 10)), 7, (span(1, 32), span(2, 120))),
    "yunet_dynamic_onnx": Workload(pixels, PICTURES, 48, MANY_PICTURES),
    "ocr_detector": Workload(scaled_pixels, PICTURES, 24, MANY_PICTURES),
    "ocr_recognizer": Workload(
        scaled_pixels, (ONE, COLOURS, LINE_HEIGHT, span(64, 400)), 14, MANY_LINES
    ),
    "ocr_classifier": Workload(
        scaled_pixels, (span(1, 6), COLOURS, LINE_HEIGHT, span(96, 256)), 40, MANY_LINES
    ),
}
