"""Real speech and language models beside ONNX Runtime, and the examples that run them."""

import re
from difflib import SequenceMatcher
from pathlib import Path

import numpy as np
import pytest
import soundfile
from tokenizers import Tokenizer

import strop
from apps.examples.transcribe import RATE, Whisper, log_mel_spectrogram
from tests.models import speech
from tests.models.decoding import CacheShape, LanguageModel, PeerDecoder, past_of, strop_decoder
from tests.models.export_models import FOLDER
from tests.models.oracle import TOLERANCE, open_session
from tests.python.interpreter import run_python

pytestmark = pytest.mark.large

EXAMPLES = Path(__file__).resolve().parents[2] / "apps/examples"
WHISPER, SMOLLM2 = FOLDER / "whisper-tiny", FOLDER / "smollm2-int4"
SAID = " ".join(speech.SENTENCES)
STORY = f"""{SAID} When we arrived, the station was nearly empty, and a thin rain was falling on the
square. An old man who sold newspapers showed us the way to the hotel. It stood behind the church,
at the end of a narrow street, and its windows looked out over the roofs towards the hills. We left
our bags, washed our hands, and went out again to look for something to eat."""


def open_both(path):
    assert path.exists(), "./dev test-large exports the models"
    cache = CacheShape(path)
    decoders = strop_decoder(path, cache, 2), PeerDecoder(path, cache, 2)
    return [LanguageModel(decoder, cache) for decoder in decoders]


def story_tokens(path):
    return Tokenizer.from_file(str(path.with_name("tokenizer.json"))).encode(STORY).ids


def divergence(exact, logits):
    """Kullback and Leibler's, as a mean over the rows."""

    def log_softmax(x):
        x = x.astype(float) - x.max(axis=1, keepdims=True)
        return x - np.log(np.exp(x).sum(axis=1, keepdims=True))

    p, q = log_softmax(exact), log_softmax(logits)
    return (np.exp(p) * (p - q)).sum(axis=1).mean()


@pytest.mark.parametrize(
    "file", ["distilgpt2/model.onnx", "distilgpt2/model_int4.onnx", "smollm2-float/model.onnx"]
)
def test_float_activations_pick_the_peers_tokens(file):
    ours, theirs = open_both(FOLDER / file)
    for prompt in [story_tokens(FOLDER / file)[:length] for length in (4, 64)]:
        assert ours.generate(prompt, 48) == theirs.generate(prompt, 48)


@pytest.mark.parametrize(
    ("file", "float_file"),
    [
        ("distilgpt2/model_int8.onnx", "distilgpt2/model.onnx"),
        ("smollm2-int4/model.onnx", "smollm2-float/model.onnx"),
    ],
)
def test_quantized_models_are_as_near_to_float_as_the_peers(file, float_file):
    tokens = story_tokens(FOLDER / file)
    exact = open_both(FOLDER / float_file)[1].feed(tokens)
    ours, theirs = (divergence(exact, x.score(tokens, 32)) for x in open_both(FOLDER / file))
    print(f"{file}: divergence {ours:.4f}, and the peer's {theirs:.4f}")
    assert ours < 1.1 * theirs


def resampled(samples, rate):
    length = len(samples) * rate // speech.PIPER_RATE
    return np.fft.irfft(np.fft.rfft(samples), length) * length / len(samples)


@pytest.fixture(scope="module")
def spoken():
    return speech.spoken_sentences()


def open_whisper(suffix, *, by_peer):
    encoder, decoder = (WHISPER / f"{part}{suffix}.onnx" for part in ("encoder", "decoder"))
    cache = CacheShape(decoder)
    if not by_peer:
        return Whisper(WHISPER, strop.load(encoder), strop_decoder(decoder, cache, 2))
    session = open_session(encoder, 2)
    return Whisper(
        WHISPER, lambda x: session.run(None, {"input_features": x}), PeerDecoder(decoder, cache, 2)
    )


def test_whisper_picks_the_peers_tokens(spoken):
    ours, theirs = (
        list(open_whisper("", by_peer=by_peer).tokens(resampled(spoken, RATE)))
        for by_peer in (False, True)
    )
    assert len(ours) > 30
    assert ours == theirs


def whisper_prompt(whisper):
    start = "<|startoftranscript|><|en|><|transcribe|><|notimestamps|>"
    return whisper.tokenizer.encode(f"{start} {SAID}", add_special_tokens=False).ids


def test_int8_whisper_is_as_near_to_float_as_the_peers(spoken):
    def logits(whisper):
        encoded = whisper.encoder(
            log_mel_spectrogram(resampled(spoken, RATE), whisper.filters)[None]
        )
        steps = [np.array([[token]]) for token in whisper_prompt(whisper)]
        return np.concatenate([whisper.decoder(step, *encoded)[0][0] for step in steps])

    exact = logits(open_whisper("", by_peer=True))
    ours, theirs = (logits(open_whisper("_int8", by_peer=by_peer)) for by_peer in (False, True))
    # Most of its choices are near certain, so a divergence would rest on a few tokens.
    our_error, their_error = (np.std(x - exact, axis=1).mean() for x in (ours, theirs))
    print(f"Whisper: logits off by {our_error:.3f}, and the peer's by {their_error:.3f}")
    assert our_error < 1.1 * their_error


def test_optimums_merged_whisper_decoder(spoken):
    """One If chooses between the first call and the later ones, and holds the cache's Concats."""
    encoder, path = (
        speech.download("Xenova/whisper-tiny", "whisper-tiny-optimum", f"onnx/{part}.onnx")
        for part in ("encoder_model", "decoder_model_merged")
    )
    whisper = Whisper(WHISPER, None, None)
    features = log_mel_spectrogram(resampled(spoken, RATE), whisper.filters)[None]
    states = strop.load(encoder)(features)[0]
    model, session = strop.load(path), open_session(path, 2)
    pasts = {port.name: past_of(port.name) for port in model.outputs if "present" in port.name}
    # Only the first call gives the keys and values of the encoder's states.
    decoder = model.with_state({x: past for x, past in pasts.items() if ".decoder." in x})
    past = {name: np.zeros((1, 6, 0, 64), np.float32) for name in pasts.values()}
    tokens = whisper_prompt(whisper)
    for i, new in enumerate([tokens[:4], *([token] for token in tokens[4:12])]):
        feeds = past | {"input_ids": np.array([new]), "encoder_hidden_states": states}
        feeds["use_cache_branch"] = np.array([i > 0])
        expected, *present = session.run(["logits", *pasts], feeds)
        actual = decoder(**{port.name: feeds[port.name] for port in decoder.inputs})[0]
        np.testing.assert_allclose(actual, expected, atol=TOLERANCE * np.abs(expected).max())
        past |= {x: y for x, y in zip(past, present, strict=True) if i == 0 or ".decoder." in x}


def likeness(text, expected):
    """The share of words that agree."""
    words = (re.findall(r"\w+", x.lower().replace("7", "seven")) for x in (text, expected))
    return SequenceMatcher(None, *words, autojunk=False).ratio()


def transcribe(*arguments):
    done = run_python(EXAMPLES / "transcribe.py", WHISPER, *arguments)
    assert done.returncode == 0, done.stderr
    return done.stdout


@pytest.mark.parametrize(
    ("rate", "channels", "form", "flags"),
    [
        (16000, 1, "WAV PCM_16", []),
        (44100, 2, "WAVEX PCM_24", ["--int8"]),
        (8000, 1, "WAV PCM_U8", ["--language", "en"]),
        (48000, 1, "WAV FLOAT", []),
        (22050, 1, "FLAC PCM_16", []),
        (44100, 2, "MP3 MPEG_LAYER_III", []),
    ],
)
def test_transcribing(spoken, tmp_path, rate, channels, form, flags):
    samples = np.outer(resampled(spoken, rate), [1, 0.5][:channels])
    container, encoding = form.split()
    soundfile.write(tmp_path / "sound", samples, rate, encoding, format=container)
    assert likeness(transcribe(tmp_path / "sound", *flags), SAID) > 0.85


def test_transcribing_over_thirty_seconds(spoken, tmp_path):
    soundfile.write(tmp_path / "long.wav", np.tile(spoken, 4), speech.PIPER_RATE)
    text = transcribe(tmp_path / "long.wav")
    assert len(text.splitlines()) == 2
    assert likeness(text, " ".join([SAID] * 4)) > 0.85


def test_transcribing_an_empty_file_and_no_wav_file(tmp_path):
    soundfile.write(tmp_path / "empty.wav", np.zeros(0), RATE)
    assert transcribe(tmp_path / "empty.wav") == ""
    done = run_python(EXAMPLES / "transcribe.py", WHISPER, __file__)
    assert done.returncode == 2
    assert "To convert it" in done.stderr


def test_the_chat_remembers_earlier_turns():
    lines = "What is the capital of France?\n\nWhich river flows through that city?\n"
    done = run_python(EXAMPLES / "chat.py", SMOLLM2, "--tokens", 40, stdin=lines)
    assert done.returncode == 0, done.stderr
    assert re.search("Paris.*\n.*Seine", done.stdout, re.DOTALL)
