"""Listens to a recording for each of pymicro-wakeword's four wake words."""

from itertools import groupby
from pathlib import Path

import numpy as np
from pymicro_wakeword import MicroWakeWord, MicroWakeWordFeatures, Model

from tests.apps.job import Results, run_job

CHUNK_SAMPLES = 160


def job(inputs: Path) -> Results:
    listeners = [MicroWakeWord.from_builtin(model) for model in Model]
    frontend = MicroWakeWordFeatures()
    samples = np.load(inputs / "recording.npy")
    probabilities = np.array(
        [
            [listener.process_streaming_prob(features) for listener in listeners]
            for start in range(0, len(samples), CHUNK_SAMPLES)
            for features in frontend.process_streaming(
                samples[start : start + CHUNK_SAMPLES].tobytes()
            )
        ]
    )
    is_heard = probabilities > [listener.probability_cutoff for listener in listeners]
    words = [word for word, _ in groupby(np.nonzero(is_heard)[1])]
    return {"words": words, "probabilities": probabilities}


if __name__ == "__main__":
    run_job(job)
