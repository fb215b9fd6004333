"""Speech and language models, and the job that an app gives each."""

import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Protocol, cast

import numpy as np
import soundfile
from tokenizers import Tokenizer

import strop
from apps.examples.transcribe import Whisper, read_windows
from tests.benchmarks.race.process import ROOT
from tests.benchmarks.race.runners import STROP
from tests.models import speech
from tests.models.decoding import (
    Array,
    CacheShape,
    Decoder,
    LanguageModel,
    peer_decoder,
    strop_decoder,
)
from tests.models.export_models import FOLDER
from tests.models.oracle import open_session

PROMPT_TOKENS, NEW_TOKENS = 64, 64
RECORDING = ROOT / ".cache/race/sentences.wav"

Call = Callable[..., Sequence[Array]]


@dataclass(frozen=True)
class Runtime:
    name: str
    threads: int

    def model(self, path: Path) -> Call:
        if self.name == STROP:
            return strop.load(path, threads=self.threads)
        session = open_session(path, self.threads)
        names = [port.name for port in session.get_inputs()]
        return lambda *inputs: session.run(None, dict(zip(names, inputs, strict=True)))

    def decoder(self, path: Path, cache: CacheShape, capacity: int) -> Decoder:
        if self.name == STROP:
            return strop_decoder(path, cache, self.threads)
        return peer_decoder(path, cache, self.threads, capacity)


class Job(Protocol):
    """Its constructor reads the inputs, which count as neither runtime's memory."""

    def load(self, runtime: Runtime, more_tokens: int) -> None:
        """`more_tokens` is what `go_on` will get."""

    def run(self) -> tuple[dict[str, float], Array]:
        """Returns the ms of each part, and numbers that two runtimes should agree on."""

    def go_on(self, tokens: int) -> int:
        """Works through so many more tokens, and returns the bytes that they add to the cache."""


def ms_since(start: float) -> float:
    return (time.perf_counter() - start) * 1000


class Generation:
    """A prompt, and then a token at a time. Both runtimes get the same tokens."""

    def __init__(self, path: Path) -> None:
        self.path, self.cache = path, CacheShape(path)
        tokenizer = Tokenizer.from_file(str(path.with_name("tokenizer.json")))
        self.tokens = tokenizer.encode(" ".join([*speech.SENTENCES] * 4)).ids

    def load(self, runtime: Runtime, more_tokens: int) -> None:
        capacity = PROMPT_TOKENS + NEW_TOKENS + more_tokens
        self.model = LanguageModel(runtime.decoder(self.path, self.cache, capacity), self.cache)

    def run(self) -> tuple[dict[str, float], Array]:
        self.model.reset()
        start = time.perf_counter()
        self.model.feed(self.tokens[:PROMPT_TOKENS])
        prompt_ms, start = ms_since(start), time.perf_counter()
        for token in self.tokens[PROMPT_TOKENS : PROMPT_TOKENS + NEW_TOKENS]:
            (logits,) = self.model.feed([token])
        times = {"a token": ms_since(start) / NEW_TOKENS, "the prompt": prompt_ms}
        return times, logits - logits.mean()

    def go_on(self, tokens: int) -> int:
        for i in range(tokens):
            self.model.feed([self.tokens[i % len(self.tokens)]])
        return tokens * self.cache.bytes_per_token()


class Transcription:
    """The example's own code, on three spoken sentences."""

    def __init__(self, decoder: Path) -> None:
        self.path, self.cache = decoder, CacheShape(decoder)
        with soundfile.SoundFile(RECORDING) as sound:
            (self.samples,) = read_windows(sound)
        self.whisper = Whisper(decoder.parent, cast(Any, None), cast(Any, None))

    def load(self, runtime: Runtime, more_tokens: int) -> None:
        encoder = self.path.with_name(self.path.name.replace("decoder", "encoder"))
        self.whisper.encoder = cast(Any, runtime.model(encoder))
        self.whisper.decoder = cast(Any, runtime.decoder(self.path, self.cache, 0))

    def run(self) -> tuple[dict[str, float], Array]:
        start = time.perf_counter()
        tokens = list(self.whisper.tokens(self.samples))
        self.whisper.tokenizer.decode(tokens)
        times = {"sound to text": ms_since(start)}
        return times, np.bincount(tokens, minlength=self.whisper.config["eos_token_id"])

    def go_on(self, tokens: int) -> int:
        while tokens > 0:
            tokens -= int(self.run()[1].sum())
        return 0


class Speaking:
    """One sentence."""

    def __init__(self, path: Path, make_inputs: Callable[[str], dict[str, Array]]) -> None:
        self.path = path
        self.inputs = list(make_inputs(next(iter(speech.SENTENCES.values()))).values())

    def load(self, runtime: Runtime, more_tokens: int) -> None:
        self.model = runtime.model(self.path)

    def run(self) -> tuple[dict[str, float], Array]:
        start = time.perf_counter()
        (samples,) = self.model(*self.inputs)
        return {"a sentence": ms_since(start)}, speech.average_spectrum(samples)

    def go_on(self, tokens: int) -> int:
        for _ in range(0, tokens, self.inputs[0].size):
            self.model(*self.inputs)
        return 0


@dataclass(frozen=True)
class Workload:
    # Downloads the model if it is a published one. An exported one may be missing.
    find: Callable[[], Path]
    job: Callable[[Path], Job]
    # How far the two runtimes' results may be apart, as a share of their length.
    tolerance: float


# Quantized activations are rounded differently, which moves the results as far as quantizing does.
FLOAT, QUANTIZED = 0.01, 0.4


def exported(file: str, job: Callable[[Path], Job], tolerance: float) -> Workload:
    return Workload(lambda: FOLDER / file, job, tolerance)


def kokoro(form: str) -> Workload:
    """It reads the phases of near silent frequencies, so rounding moves even its float form far."""
    return Workload(
        lambda: speech.download_kokoro(speech.KOKORO_FILES[form]),
        lambda path: Speaking(path, speech.kokoro_inputs),
        QUANTIZED,
    )


WORKLOADS = {
    "smollm2_int4": exported("smollm2-int4/model.onnx", Generation, QUANTIZED),
    "distilgpt2": exported("distilgpt2/model.onnx", Generation, FLOAT),
    "distilgpt2_int8": exported("distilgpt2/model_int8.onnx", Generation, QUANTIZED),
    "distilgpt2_int4": exported("distilgpt2/model_int4.onnx", Generation, FLOAT),
    "whisper": exported("whisper-tiny/decoder.onnx", Transcription, FLOAT),
    "whisper_int8": exported("whisper-tiny/decoder_int8.onnx", Transcription, QUANTIZED),
    "piper": Workload(
        speech.download_piper, lambda path: Speaking(path, speech.piper_inputs), FLOAT
    ),
    "kokoro": kokoro("float"),
    "kokoro_int8": kokoro("int8"),
}
