"""Runs all the heats of one speech or language model."""

import json
import sys
import tempfile
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from statistics import median

import numpy as np
import soundfile

from tests.benchmarks.race.decoders.workloads import RECORDING, WORKLOADS, Transcription
from tests.benchmarks.race.process import run_module
from tests.benchmarks.race.results import DecoderFigures, DecoderRow
from tests.benchmarks.race.runners import ONNX_RUNTIME, STROP
from tests.models import speech
from tests.models.decoding import Array

RUNTIMES = (STROP, ONNX_RUNTIME)


def find_decoders(wanted: Callable[[str], bool]) -> list[str]:
    """Downloads and records what they need."""
    names = []
    for name in filter(wanted, WORKLOADS):
        if WORKLOADS[name].find().exists():
            names.append(name)
        else:
            print(f"{name} is left out: ./dev test-large exports it", file=sys.stderr)
    if any(WORKLOADS[name].job is Transcription for name in names) and not RECORDING.exists():
        RECORDING.parent.mkdir(parents=True, exist_ok=True)
        soundfile.write(RECORDING, speech.spoken_sentences(), speech.PIPER_RATE)
    return names


def run_heat(runtime: str, name: str, *options: object) -> DecoderFigures:
    done = run_module("tests.benchmarks.race.decoders.heat", runtime, name, *options)
    if done.returncode != 0:
        raise SystemExit(f"{runtime} failed on {name}: {done.stderr}")
    return DecoderFigures(**json.loads(done.stdout.splitlines()[-1]))


def check_agreement(name: str, ours: Array, theirs: Array) -> None:
    distance = np.linalg.norm(ours - theirs) / np.linalg.norm(theirs)
    if not distance <= WORKLOADS[name].tolerance:
        raise SystemExit(
            f"on {name} the runtimes' results are {distance:.2g} of their length apart"
        )


def race_decoder(
    name: str, threads: int, rounds: int, seconds: float, more_tokens: int
) -> DecoderRow:
    heats: dict[str, list[DecoderFigures]] = {runtime: [] for runtime in RUNTIMES}
    lanes = list(RUNTIMES)
    with tempfile.TemporaryDirectory() as scratch:
        files = {runtime: Path(scratch, f"{runtime}.npy") for runtime in RUNTIMES}
        for _ in range(rounds):
            for runtime in lanes:
                options = "--threads", threads, "--seconds", seconds, "--result", files[runtime]
                heats[runtime].append(run_heat(runtime, name, *options))
            check_agreement(name, np.load(files[STROP]), np.load(files[ONNX_RUNTIME]))
            lanes.reverse()

    def growth(runtime: str) -> float | None:
        options = "--threads", threads, "--more-tokens", more_tokens
        return run_heat(runtime, name, *options).growth_mb if more_tokens else None

    # Memory does not depend on timing, so its growth is measured once, and side by side.
    with ThreadPoolExecutor() as pool:
        growths = list(pool.map(growth, RUNTIMES))
    figures = {
        runtime: DecoderFigures(
            {part: median(heat.ms[part] for heat in own) for part in own[0].ms},
            median(heat.private_mb for heat in own),
            growth_mb,
            median(heat.start_up_ms for heat in own),
        )
        for (runtime, own), growth_mb in zip(heats.items(), growths, strict=True)
    }
    return DecoderRow(name, threads, figures)
