"""Finds speech in a WAV file, frame by frame, as it would in a microphone's stream.

    python stream_wav.py silero_vad.onnx recording.wav

The model is Silero VAD, version 5 or later. It keeps its state from each call for the next.
"""

import argparse
import wave

import numpy as np

import strop

RATE = 16000
FRAME = 512
# With each frame the model wants the end of the one before.
CONTEXT = 64
SAMPLE = np.dtype("<i2")


def main() -> None:
    parser = argparse.ArgumentParser(description="Prints how likely speech is in each frame.")
    parser.add_argument("model", help="Silero VAD")
    parser.add_argument("sound", help="a WAV file: 16 kHz, 16 bits, one channel")
    args = parser.parse_args()

    model = strop.load(args.model, threads=1).with_state({"stateN": "state"})
    window = np.zeros((1, CONTEXT + FRAME), np.float32)
    with wave.open(args.sound, "rb") as sound:
        if sound.getparams()[:3] != (1, SAMPLE.itemsize, RATE):
            parser.error(f"{args.sound} must have 16 kHz, 16 bits and one channel")
        while data := sound.readframes(FRAME):
            samples = np.frombuffer(data, SAMPLE) / 32768
            window[0, :CONTEXT] = window[0, -CONTEXT:]
            window[0, CONTEXT:] = np.pad(samples, (0, FRAME - len(samples)))
            (speech,) = model(input=window, sr=RATE)
            start = (sound.tell() - len(samples)) / RATE
            print(f"{start:7.3f} s  {speech.item():.3f}  {'#' * round(speech.item() * 40)}")


if __name__ == "__main__":
    main()
