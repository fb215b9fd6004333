"""Transcribes a WAV file with Whisper.

    python export_decoders.py whisper whisper-tiny
    python transcribe.py whisper-tiny recording.wav

The session keeps the decoder's key-value cache, so each call takes only the newest token.
"""

import argparse
import json
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np
import soundfile
from numpy.typing import NDArray
from tokenizers import Tokenizer

import strop

Floats = NDArray[np.floating[Any]]

RATE = 16000
# Whisper hears 30 seconds at a time, as spectra of 25 ms that are 10 ms apart.
SECONDS, FRAME, HOP = 30, 400, 160


def read_windows(sound: soundfile.SoundFile) -> Iterator[Floats]:
    """Yields up to 30 seconds at a time, as one channel at 16 kHz."""
    rate = sound.samplerate
    samples = np.zeros(0)
    while True:
        frames = sound.read(SECONDS * rate - len(samples), always_2d=True)
        samples = np.append(samples, frames.mean(axis=1))
        end = len(samples)
        if end == SECONDS * rate:
            # Ends in the quietest fifth of a second of the last five seconds, and so between words.
            step = rate // 5
            loudness = np.square(samples[-25 * step :]).reshape(25, step).sum(axis=1)
            end -= int((24.5 - loudness.argmin()) * step)
        if (length := end * RATE // rate) < FRAME:
            return
        window, samples = samples[:end], samples[end:]
        yield window if rate == RATE else np.fft.irfft(np.fft.rfft(window), length) * length / end


def log_mel_spectrogram(samples: Floats, filters: Floats) -> Floats:
    padded = np.pad(np.pad(samples, (0, SECONDS * RATE - len(samples))), FRAME // 2, "reflect")
    frames = np.lib.stride_tricks.sliding_window_view(padded, FRAME)[:-1:HOP]
    power = np.abs(np.fft.rfft(frames * np.hanning(FRAME + 1)[:-1])) ** 2
    levels = np.log10(np.maximum(power @ filters, 1e-10)).T
    spectrogram: Floats = (np.maximum(levels, levels.max() - 8) / 4 + 1).astype(np.float32, "C")
    return spectrogram


class Whisper:
    def __init__(self, folder: Path, encoder: strop.Model, decoder: strop.Model) -> None:
        self.encoder, self.decoder = encoder, decoder
        self.tokenizer = Tokenizer.from_file(str(folder / "tokenizer.json"))
        self.config = json.loads((folder / "generation_config.json").read_text())
        self.filters = np.load(folder / "mel_filters.npy")

    def tokens(self, samples: Floats, language: int | None = None) -> Iterator[int]:
        """Picks the likeliest token at each step. Without a language's token it picks that too."""
        config = self.config
        encoded = self.encoder(log_mel_spectrogram(samples, self.filters)[None])

        def scores_after(*tokens: int) -> Floats:
            (logits,) = self.decoder(np.array([tokens]), *encoded)
            scores: Floats = logits[0, -1]
            return scores

        self.decoder.reset()
        scores = scores_after(config["decoder_start_token_id"])
        new = [config["no_timestamps_token_id"]]
        if config.get("is_multilingual"):
            language = language or max(config["lang_to_id"].values(), key=scores.item)
            new = [language, config["task_to_id"]["transcribe"], *new]
        end = config["eos_token_id"]
        for count in range(config["max_length"] // 2):
            scores = scores_after(*new)
            scores[config["suppress_tokens"]] = scores[end + 1 :] = -np.inf
            if count == 0:
                scores[config["begin_suppress_tokens"]] = -np.inf
            if (token := int(scores.argmax())) == end:
                return
            yield token
            new = [token]


def main() -> None:
    parser = argparse.ArgumentParser(description="Prints what is said, a line for each 30 seconds.")
    parser.add_argument("folder", type=Path, help="from `export_decoders.py whisper`")
    parser.add_argument("sound", type=Path, help="a WAV file")
    parser.add_argument("--language", help="such as en or de; by default it is detected")
    parser.add_argument("--int8", action="store_true", help="use the quantized model")
    args = parser.parse_args()

    try:
        suffix = "_int8.onnx" if args.int8 else ".onnx"
        encoder, model = (strop.load(args.folder / (x + suffix)) for x in ("encoder", "decoder"))
        cache = {x.name: x.name.replace("present", "past_key_values") for x in model.outputs[1:]}
        whisper = Whisper(args.folder, encoder, model.with_state(cache))
        language = whisper.config.get("lang_to_id", {}).get(f"<|{args.language}|>")
        if args.language and not language:
            parser.error(f"the model has no language {args.language!r}")
        with args.sound.open("rb") as file, soundfile.SoundFile(file) as sound:
            if sound.samplerate < RATE // 4:
                parser.error(f"{args.sound} has a rate of {sound.samplerate} Hz, which is too low")
            for window in read_windows(sound):
                tokens = list(whisper.tokens(window, language))
                print(whisper.tokenizer.decode(tokens).strip(), flush=True)
    except soundfile.LibsndfileError as error:
        parser.error(
            f"cannot read {args.sound}: {error.error_string} To convert it, run: "
            f"ffmpeg -i {args.sound} -ac 1 -ar {RATE} converted.wav"
        )
    except (OSError, strop.Error) as error:
        parser.error(str(error))


if __name__ == "__main__":
    main()
