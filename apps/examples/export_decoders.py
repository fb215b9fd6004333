"""Exports the models of transcribe.py and chat.py from Hugging Face to ONNX.

    python export_decoders.py whisper whisper-tiny
    python export_decoders.py chat smollm2

Only this script needs PyTorch, transformers, onnx, onnx_ir, onnxruntime and onnxruntime-genai.
"""

# The type check runs without PyTorch, so its tensors and modules are Any.
# ruff: noqa: ANN401

import argparse
import os
import subprocess
import sys
import tempfile
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

import numpy as np
from huggingface_hub import hf_hub_download

WHISPER = "openai/whisper-tiny"
SMOLLM2 = "HuggingFaceTB/SmolLM2-135M-Instruct"
OPSET = 17


def calling(network: Any, forward: Callable[..., Any]) -> Any:
    """A module that owns the network's weights, and takes and returns plain tensors."""
    import torch

    class Wrapper(torch.nn.Module):  # type: ignore[misc]
        def __init__(self) -> None:
            super().__init__()
            self.network = network

        def forward(self, *inputs: Any) -> Any:
            return forward(*inputs)

    return Wrapper().eval()


def cache_names(prefix: str, layers: int, part: str = "") -> list[str]:
    """As Optimum names them: `present.0.decoder.key`, `present.0.decoder.value`, and so on."""
    return [f"{prefix}.{n}.{part}{kind}" for n in range(layers) for kind in ("key", "value")]


def to_cache(tensors: Sequence[Any]) -> Any:
    import transformers

    cache = transformers.DynamicCache()
    for layer, (keys, values) in enumerate(zip(tensors[::2], tensors[1::2], strict=True)):
        cache.update(keys, values, layer)
    return cache


def from_cache(cache: Any) -> list[Any]:
    return [tensor for layer in cache.layers for tensor in (layer.keys, layer.values)]


def trace(
    module: Any,
    path: Path,
    inputs: dict[str, tuple[Any, dict[int, str]]],
    outputs: dict[str, dict[int, str]],
) -> None:
    """Each input has an example and the names of its dynamic axes, and each output the latter."""
    import torch

    torch.onnx.export(
        module,
        tuple(example for example, _ in inputs.values()),
        path,
        input_names=list(inputs),
        output_names=list(outputs),
        dynamic_axes={name: axes for name, (_, axes) in inputs.items()} | outputs,
        opset_version=OPSET,
        dynamo=False,
    )


def quantize_to_int8(path: Path) -> None:
    """Writes NAME_int8.onnx beside NAME.onnx."""
    from onnxruntime.quantization import quantize_dynamic

    quantize_dynamic(path, path.with_stem(f"{path.stem}_int8"))


def export_whisper_encoder(network: Any, path: Path) -> None:
    """Gives the keys and values that the decoder attends to, which hold for all its tokens."""
    import torch

    config, layers = network.config, network.model.decoder.layers

    def forward(features: Any) -> Any:
        states = network.model.encoder(features).last_hidden_state
        return tuple(
            project(states).unflatten(2, (config.decoder_attention_heads, -1)).transpose(1, 2)
            for layer in layers
            for project in (layer.encoder_attn.k_proj, layer.encoder_attn.v_proj)
        )

    features = torch.zeros(2, config.num_mel_bins, 2 * config.max_source_positions)
    outputs = {name: {0: "batch"} for name in cache_names("present", len(layers), "encoder.")}
    trace(calling(network, forward), path, {"input_features": (features, {0: "batch"})}, outputs)


def export_whisper_decoder(network: Any, path: Path) -> None:
    """Takes new tokens, the keys and values of the earlier ones, and those from the encoder."""
    import torch
    import transformers

    config = network.config
    layers, heads = config.decoder_layers, config.decoder_attention_heads

    def forward(tokens: Any, *past: Any) -> Any:
        own, encoded = to_cache(past[: 2 * layers]), to_cache(past[2 * layers :])
        # A full cache stands in for the encoder's states, which only have to be there.
        states = network.model.decoder(
            tokens,
            encoder_hidden_states=torch.zeros(0),
            past_key_values=transformers.EncoderDecoderCache(own, encoded),
            use_cache=True,
        ).last_hidden_state
        return network.proj_out(states), *from_cache(own)

    def example(length: int) -> Any:
        return torch.zeros(2, heads, length, config.d_model // heads)

    inputs = {"input_ids": (torch.zeros(2, 3, dtype=torch.int64), {0: "batch", 1: "new"})}
    for name in cache_names("past_key_values", layers, "decoder."):
        inputs[name] = example(5), {0: "batch", 2: "past"}
    for name in cache_names("past_key_values", layers, "encoder."):
        inputs[name] = example(config.max_source_positions), {0: "batch"}
    outputs = {"logits": {0: "batch", 1: "new"}}
    outputs |= {name: {0: "batch", 2: "all"} for name in cache_names("present", layers, "decoder.")}
    trace(calling(network, forward), path, inputs, outputs)


def export_whisper(folder: Path, source: str = WHISPER) -> None:
    """Writes encoder.onnx and decoder.onnx, their int8 forms, the tokenizer and the settings."""
    import transformers

    network = transformers.WhisperForConditionalGeneration.from_pretrained(source)
    for file in ["tokenizer.json", "generation_config.json"]:
        hf_hub_download(source, file, local_dir=folder)
    features = transformers.WhisperFeatureExtractor.from_pretrained(source)
    np.save(folder / "mel_filters.npy", features.mel_filters)
    for stem, export in {
        "encoder": export_whisper_encoder,
        "decoder": export_whisper_decoder,
    }.items():
        export(network, folder / f"{stem}.onnx")
        quantize_to_int8(folder / f"{stem}.onnx")


def export_chat(folder: Path, source: str = SMOLLM2, precision: str = "int4") -> None:
    """Writes model.onnx, the tokenizer and the settings, with ONNX Runtime's model builder."""
    with tempfile.TemporaryDirectory() as scratch:
        builder = [sys.executable, "-m", "onnxruntime_genai.models.builder"]
        options = ["-m", source, "-o", str(folder), "-p", precision, "-e", "cpu", "-c", scratch]
        subprocess.run([*builder, *options, "--extra_options", "hf_token=false"], check=True)


def main() -> None:
    exporters: dict[str, Callable[..., None]] = {"whisper": export_whisper, "chat": export_chat}
    parser = argparse.ArgumentParser(description="Exports the model of an example to ONNX.")
    parser.add_argument("example", choices=exporters)
    parser.add_argument("folder", type=Path, help="where to write the model's files")
    parser.add_argument("source", nargs="?", help=f"in place of {WHISPER} or {SMOLLM2}")
    args = parser.parse_args()

    os.environ.setdefault("ORT_DISABLE_TELEMETRY", "1")
    args.folder.mkdir(parents=True, exist_ok=True)
    exporters[args.example](args.folder, *filter(None, [args.source]))


if __name__ == "__main__":
    main()
