"""Decoders on Strop and on ONNX Runtime behind one interface, each keeping its cache its best way.

A decoder takes the inputs that are not its cache, in the model's order, and gives its logits.
"""

from collections.abc import Sequence
from pathlib import Path
from typing import Any, Protocol

import numpy as np
import onnx
from numpy.typing import NDArray

import strop
from tests.models.oracle import open_session

Array = NDArray[Any]


class Decoder(Protocol):
    def __call__(self, /, *inputs: Array) -> Sequence[Array]: ...
    def reset(self) -> None: ...


def past_of(present: str) -> str:
    return present.replace("present", "past_key_values")


class CacheShape:
    """What a decoder's file says about its cache."""

    def __init__(self, path: Path) -> None:
        graph = onnx.load(path, load_external_data=False).graph
        self.pasts = {port.name: past_of(port.name) for port in graph.output[1:]}
        self.other_inputs = [x.name for x in graph.input if x.name not in self.pasts.values()]
        first = next(port for port in graph.input if port.name in self.pasts.values())
        _, self.heads, _, size = (axis.dim_value for axis in first.type.tensor_type.shape.dim)
        # ONNX Runtime's model builder leaves the size of a head open. SmolLM2's is 64.
        self.head_size = size or 64
        self.can_share_buffer = any(node.op_type == "GroupQueryAttention" for node in graph.node)

    def zeros(self, length: int) -> dict[str, Array]:
        shape = (1, self.heads, length, self.head_size)
        return {name: np.zeros(shape, np.float32) for name in self.pasts.values()}

    def bytes_per_token(self) -> int:
        return sum(array.nbytes for array in self.zeros(1).values())


def strop_decoder(path: Path, cache: CacheShape, threads: int) -> Decoder:
    return strop.load(path, threads=threads).with_state(cache.pasts)


class PeerDecoder:
    """Feeds each call's `present` to the next. Neither is copied on the way."""

    def __init__(self, path: Path, cache: CacheShape, threads: int) -> None:
        self.session, self.cache = open_session(path, threads), cache
        self.reset()

    def reset(self) -> None:
        self.past = self.cache.zeros(0)

    def __call__(self, /, *inputs: Array) -> Sequence[Array]:
        feeds = dict(zip(self.cache.other_inputs, inputs, strict=True))
        logits, *present = self.session.run(None, feeds | self.past)
        self.past = dict(zip(self.past, present, strict=True))
        return [logits]


class SharedBufferPeerDecoder:
    """Binds one buffer to past and present, as onnxruntime-genai does for GroupQueryAttention."""

    def __init__(self, path: Path, cache: CacheShape, threads: int, capacity: int) -> None:
        self.session, self.cache = open_session(path, threads), cache
        self.binding = self.session.io_binding()
        self.buffers = cache.zeros(capacity)
        self.binding.bind_output("logits")
        for present, past in cache.pasts.items():
            buffer = self.buffers[past]
            where = "cpu", 0, np.float32, buffer.shape, buffer.ctypes.data
            self.binding.bind_input(past, *where)
            self.binding.bind_output(present, *where)

    def reset(self) -> None:
        """The mask tells how much of the buffers is in use."""

    def __call__(self, /, *inputs: Array) -> Sequence[Array]:
        for name, array in zip(self.cache.other_inputs, inputs, strict=True):
            self.binding.bind_cpu_input(name, array)
        # Again, because the logits may have another shape.
        self.binding.bind_output("logits")
        self.session.run_with_iobinding(self.binding)
        return [self.binding.get_outputs_as_ortvaluevector()[0].numpy()]


def peer_decoder(path: Path, cache: CacheShape, threads: int, capacity: int) -> Decoder:
    if cache.can_share_buffer:
        return SharedBufferPeerDecoder(path, cache, threads, capacity)
    return PeerDecoder(path, cache, threads)


class LanguageModel:
    """Makes a decoder's mask and positions."""

    # GPT-2 has no more positions. Later tokens repeat the last, which is the same work.
    POSITIONS = 1024

    def __init__(self, decoder: Decoder, cache: CacheShape) -> None:
        self.decoder, self.length = decoder, 0
        self.takes_positions = "position_ids" in cache.other_inputs

    def reset(self) -> None:
        self.decoder.reset()
        self.length = 0

    def feed(self, tokens: Sequence[int]) -> Array:
        """Returns a row of logits for each token."""
        first, self.length = self.length, self.length + len(tokens)
        inputs = [np.array([tokens]), np.ones((1, self.length), np.int64)]
        if self.takes_positions:
            inputs.append(np.minimum(np.arange(first, self.length), self.POSITIONS - 1)[None])
        logits: Array = self.decoder(*inputs)[0][0]
        return logits

    def generate(self, prompt: Sequence[int], count: int) -> list[int]:
        """Starts anew, and picks the likeliest token at each step."""
        self.reset()
        tokens = [int(self.feed(prompt)[-1].argmax())]
        while len(tokens) < count:
            tokens.append(int(self.feed(tokens[-1:])[-1].argmax()))
        return tokens

    def score(self, tokens: Sequence[int], prompt_length: int) -> Array:
        """Starts anew, feeds a prompt and then single tokens, and returns all the logits."""
        self.reset()
        rows = [self.feed(tokens[:prompt_length])]
        return np.concatenate(rows + [self.feed([token]) for token in tokens[prompt_length:]])
