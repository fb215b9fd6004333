"""Exports published models to ONNX: classifiers with batch norms unfolded, encoders and decoders.

The weights come from Hugging Face. Models that are already in the folder are kept. PyTorch is
imported only where it is used, so that the lists of models can be read without it.
"""

# The type check runs without PyTorch, so its tensors and modules are Any.
# ruff: noqa: ANN401

import argparse
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

import onnx
from huggingface_hub import hf_hub_download

from apps.examples.export_decoders import (
    cache_names,
    calling,
    export_chat,
    export_whisper,
    from_cache,
    quantize_to_int8,
    to_cache,
    trace,
)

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


def export_gpt2(folder: Path, source: str = "distilbert/distilgpt2") -> None:
    """With a cache, as Optimum would: in float, and from each of ONNX Runtime's two quantizers."""
    import torch
    import transformers
    from onnxruntime.quantization.matmul_nbits_quantizer import MatMulNBitsQuantizer

    network = transformers.AutoModelForCausalLM.from_pretrained(source)
    config = network.config

    def forward(tokens: Any, mask: Any, positions: Any, *past: Any) -> Any:
        result = network(
            tokens,
            attention_mask=mask,
            position_ids=positions,
            past_key_values=to_cache(past),
            use_cache=True,
        )
        return result.logits, *from_cache(result.past_key_values)

    inputs = {
        "input_ids": (torch.zeros(2, 3, dtype=torch.int64), {0: "batch", 1: "new"}),
        "attention_mask": (torch.ones(2, 8, dtype=torch.int64), {0: "batch", 1: "all"}),
        "position_ids": (torch.arange(5, 8).repeat(2, 1), {0: "batch", 1: "new"}),
    }
    past_shape = (2, config.n_head, 5, config.n_embd // config.n_head)
    for name in cache_names("past_key_values", config.n_layer):
        inputs[name] = torch.zeros(past_shape), {0: "batch", 2: "past"}
    outputs = {"logits": {0: "batch", 1: "new"}}
    outputs |= {name: {0: "batch", 2: "all"} for name in cache_names("present", config.n_layer)}
    path = folder / "model.onnx"
    trace(calling(network, forward), path, inputs, outputs)
    quantize_to_int8(path)
    quantizer = MatMulNBitsQuantizer(onnx.load(path))
    quantizer.process()
    onnx.save(quantizer.model.model, folder / "model_int4.onnx")
    hf_hub_download(source, "tokenizer.json", local_dir=folder)


# File stem: Hugging Face name and exporter.
TRANSFORMERS = {
    "whisper-tiny-encoder": ("openai/whisper-tiny", export_whisper_encoder),
    "vit-base": ("google/vit-base-patch16-224", export_vit),
}
# Each of these fills a folder.
DECODERS: dict[str, Callable[[Path], None]] = {
    "distilgpt2": export_gpt2,
    "whisper-tiny": export_whisper,
    "smollm2-int4": export_chat,
    "smollm2-float": partial(export_chat, precision="fp32"),
}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--folder", type=Path, default=FOLDER)
    parser.add_argument("--only", choices=["encoders", "decoders"], help="classifiers are encoders")
    parser.add_argument("--check", action="store_true", help="only fail if a model is missing")
    args = parser.parse_args()

    exports: dict[str, Callable[[Path], None]] = {}
    if args.only != "decoders":
        classifiers = {stem: (source, export_classifier) for stem, source in MODELS.items()}
        for stem, (source, export) in (classifiers | TRANSFORMERS).items():
            exports[f"{stem}.onnx"] = partial(export, source)
    if args.only != "encoders":
        exports |= DECODERS
    missing = [name for name in exports if not (args.folder / name).exists()]
    if args.check:
        raise SystemExit(bool(missing))
    for name in missing:
        # An export that is interrupted leaves nothing under the final name.
        unfinished = (args.folder / name).with_suffix(".partial")
        (unfinished if name in DECODERS else args.folder).mkdir(parents=True, exist_ok=True)
        exports[name](unfinished)
        print(f"exported {unfinished.rename(args.folder / name)}")


if __name__ == "__main__":
    main()
