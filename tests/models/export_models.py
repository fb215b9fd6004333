"""Exports published models to ONNX: classifiers with their batch norms unfolded, and transformers.

The weights come from Hugging Face. Models that are already in the folder are kept. PyTorch is
imported only where it is used, so that the lists of models can be read without it.
"""

# The type check runs without PyTorch, so its tensors and modules are Any.
# ruff: noqa: ANN401

import argparse
from collections.abc import Callable
from pathlib import Path
from typing import Any

import onnx
from huggingface_hub import hf_hub_download

FOLDER = Path(__file__).resolve().parents[2] / ".cache/models"
# File stem and timm name. A line here adds a model to the export, its tests and the race. A name
# without a publisher is only an architecture, and gets seeded weights.
MODELS = {
    "resnet18": "timm/resnet18.a1_in1k",
    "resnet50": "timm/resnet50.a1_in1k",
    "mobilenet_v2": "mobilenetv2_100",
}


def download_minilm(file: str = "onnx/model.onnx") -> Path:
    folder = FOLDER / "minilm"
    if not (folder / file).exists():
        hf_hub_download("Xenova/all-MiniLM-L6-v2", file, local_dir=folder)
    return folder / file


def export_classifier(source: str, path: Path) -> None:
    import timm
    import torch

    if "/" in source:
        network = timm.create_model(f"hf-hub:{source}", pretrained=True).eval()
    else:
        torch.manual_seed(0)
        network = timm.create_model(source, bn_momentum=1.0)
        # One pass in training mode gives the batch norms statistics that keep values in range.
        with torch.no_grad():
            network(torch.randn(4, *network.pretrained_cfg["input_size"]))
        network.eval()
    torch.onnx.export(
        network,
        (torch.zeros(1, *network.pretrained_cfg["input_size"]),),
        path,
        input_names=["image"],
        output_names=["logits"],
        opset_version=17,
        dynamo=False,
        do_constant_folding=False,
    )
    expected = sum(isinstance(layer, torch.nn.BatchNorm2d) for layer in network.modules())
    kept = sum(node.op_type == "BatchNormalization" for node in onnx.load(path).graph.node)
    assert kept == expected, f"{source}: the exporter kept {kept} of {expected} batch norms"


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


def export_vit(source: str, path: Path) -> None:
    """By tracing, at an opset that has neither layer norm nor GELU."""
    import torch
    import transformers

    network = transformers.AutoModelForImageClassification.from_pretrained(source)
    torch.onnx.export(
        calling(network, lambda image: network(image).logits),
        (torch.zeros(2, 3, 224, 224),),
        path,
        input_names=["image"],
        output_names=["logits"],
        dynamic_axes={"image": {0: "batch"}},
        opset_version=14,
        dynamo=False,
    )


def export_whisper_encoder(source: str, path: Path) -> None:
    """With PyTorch's newer exporter, which decomposes operators its own way."""
    import torch
    import transformers

    network = transformers.AutoModel.from_pretrained(source).encoder
    torch.onnx.export(
        calling(network, lambda spectrum: network(spectrum).last_hidden_state),
        (torch.zeros(2, 80, 3000),),
        path,
        input_names=["spectrum"],
        output_names=["features"],
        dynamic_shapes=(({0: "batch"},),),
        opset_version=18,
        dynamo=True,
        external_data=False,
    )


def export_gpt2(source: str, path: Path) -> None:
    """Takes new tokens, a mask over old and new ones, and each layer's old keys and values."""
    import torch
    import transformers

    network = transformers.AutoModelForCausalLM.from_pretrained(source)
    config = network.config

    def forward(tokens: Any, mask: Any, *past: Any) -> Any:
        cache = transformers.DynamicCache()
        for layer in range(config.n_layer):
            cache.update(past[2 * layer], past[2 * layer + 1], layer)
        result = network(tokens, attention_mask=mask, past_key_values=cache, use_cache=True)
        layers = result.past_key_values.layers
        return result.logits, *(part for layer in layers for part in (layer.keys, layer.values))

    parts = [f"{layer}.{part}" for layer in range(config.n_layer) for part in ("key", "value")]
    past_shape = (2, config.n_head, 5, config.n_embd // config.n_head)
    torch.onnx.export(
        calling(network, forward),
        (
            torch.zeros(2, 3, dtype=torch.int64),
            torch.ones(2, 8, dtype=torch.int64),
            *(torch.zeros(past_shape) for _ in parts),
        ),
        path,
        input_names=["tokens", "mask", *(f"past.{part}" for part in parts)],
        output_names=["logits", *(f"present.{part}" for part in parts)],
        dynamic_axes={
            "tokens": {0: "batch", 1: "new"},
            "mask": {0: "batch", 1: "all"},
            **{f"past.{part}": {0: "batch", 2: "old"} for part in parts},
        },
        opset_version=17,
        dynamo=False,
    )


# File stem: Hugging Face name and exporter.
TRANSFORMERS = {
    "distilgpt2": ("distilbert/distilgpt2", export_gpt2),
    "whisper-tiny-encoder": ("openai/whisper-tiny", export_whisper_encoder),
    "vit-base": ("google/vit-base-patch16-224", export_vit),
}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--folder", type=Path, default=FOLDER)
    folder = parser.parse_args().folder
    folder.mkdir(parents=True, exist_ok=True)
    classifiers = {stem: (source, export_classifier) for stem, source in MODELS.items()}
    for stem, (source, export) in (classifiers | TRANSFORMERS).items():
        path = folder / f"{stem}.onnx"
        if not path.exists():
            partial = path.with_suffix(".partial")
            export(source, partial)
            partial.rename(path)
            print(f"exported {source} to {path}")


if __name__ == "__main__":
    main()
