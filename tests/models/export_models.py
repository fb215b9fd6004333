"""Exports published image classifiers to ONNX, with their batch norms left unfolded.

The weights come from Hugging Face. Models that are already in the folder are kept.
"""

import argparse
from pathlib import Path

import onnx

FOLDER = Path(__file__).resolve().parents[2] / ".cache/models"
# File stem and timm name. A line here adds a model to the export, its tests and the benchmark.
MODELS = {
    "resnet18": "timm/resnet18.a1_in1k",
    "resnet50": "timm/resnet50.a1_in1k",
}


def export(source: str, path: Path) -> None:
    # Imported here so that MODELS can be read without PyTorch.
    import timm
    import torch

    network = timm.create_model(f"hf-hub:{source}", pretrained=True).eval()
    partial = path.with_suffix(".partial")
    torch.onnx.export(
        network,
        (torch.zeros(1, *network.pretrained_cfg["input_size"]),),
        partial,
        input_names=["image"],
        output_names=["logits"],
        opset_version=17,
        dynamo=False,
        do_constant_folding=False,
    )
    expected = sum(isinstance(layer, torch.nn.BatchNorm2d) for layer in network.modules())
    kept = sum(node.op_type == "BatchNormalization" for node in onnx.load(partial).graph.node)
    assert kept == expected, f"{source}: the exporter kept {kept} of {expected} batch norms"
    partial.rename(path)
    print(f"exported {source} to {path}, with {kept} batch norms")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--folder", type=Path, default=FOLDER)
    folder = parser.parse_args().folder
    folder.mkdir(parents=True, exist_ok=True)
    for stem, source in MODELS.items():
        path = folder / f"{stem}.onnx"
        if not path.exists():
            export(source, path)


if __name__ == "__main__":
    main()
