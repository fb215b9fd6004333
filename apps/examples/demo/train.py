"""Trains the demo's classifier, and writes model.onnx and labels.txt beside this file.

The data is Fashion-MNIST, by Zalando Research (MIT licence), from Debian's dataset-fashion-mnist.
"""

import argparse
import gzip
import os
from pathlib import Path

import numpy as np
import onnx
import torch
from torch import Tensor, nn
from torch.nn import functional

HERE = Path(__file__).resolve().parent
LABELS = ["T-shirt", "trouser", "pullover", "dress", "coat"]
LABELS += ["sandal", "shirt", "sneaker", "bag", "ankle boot"]
SIDE = 28
EPOCHS = 4
BATCH = 128
PEAK_LEARNING_RATE = 0.01
# Drawings are less tidy than the photographs: off centre, of another size, and brighter.
LARGEST_SHIFT = 0.06  # Of the side.
LARGEST_ZOOM = 0.1
BRIGHTNESS = (0.8, 1.4)


def read_split(folder: Path, split: str) -> tuple[Tensor, Tensor]:
    """Returns pictures (N x 1 x 28 x 28, in 0..1) and their classes."""

    def read_idx(kind: str, rank: int) -> Tensor:
        content = gzip.decompress((folder / f"{split}-{kind}-idx{rank}-ubyte.gz").read_bytes())
        return torch.tensor(np.frombuffer(content, np.uint8, offset=4 * (1 + rank)))

    return read_idx("images", 3).reshape(-1, 1, SIDE, SIDE) / 255, read_idx("labels", 1).long()


def make_network() -> nn.Module:
    def block(inputs: int, outputs: int) -> list[nn.Module]:
        convolution = nn.Conv2d(inputs, outputs, 3, padding=1, bias=False)
        return [convolution, nn.BatchNorm2d(outputs), nn.ReLU(), nn.MaxPool2d(2)]

    side = SIDE // 2**3
    classifier = [nn.Flatten(), nn.Linear(64 * side * side, len(LABELS))]
    return nn.Sequential(*block(1, 16), *block(16, 32), *block(32, 64), *classifier)


def augment(pictures: Tensor) -> Tensor:
    count = len(pictures)
    zoom = 1 + torch.empty(count).uniform_(-LARGEST_ZOOM, LARGEST_ZOOM)
    warp = torch.zeros(count, 2, 3)
    warp[:, 0, 0] = zoom * (torch.randint(2, (count,)) * 2 - 1)  # Half are mirrored.
    warp[:, 1, 1] = zoom
    warp[:, :, 2].uniform_(-2 * LARGEST_SHIFT, 2 * LARGEST_SHIFT)  # The grid spans -1..1.
    grid = functional.affine_grid(warp, list(pictures.shape), align_corners=False)
    moved = functional.grid_sample(pictures, grid, align_corners=False)
    return (moved * torch.empty(count, 1, 1, 1).uniform_(*BRIGHTNESS)).clamp(0, 1)


def train(network: nn.Module, pictures: Tensor, classes: Tensor) -> None:
    network.to(memory_format=torch.channels_last)
    optimizer = torch.optim.AdamW(network.parameters())
    schedule = torch.optim.lr_scheduler.OneCycleLR(
        optimizer, PEAK_LEARNING_RATE, epochs=EPOCHS, steps_per_epoch=-(-len(pictures) // BATCH)
    )
    for epoch in range(EPOCHS):
        for batch in torch.randperm(len(pictures)).split(BATCH):
            loss = functional.cross_entropy(network(augment(pictures[batch])), classes[batch])
            optimizer.zero_grad()
            loss.backward()
            optimizer.step()
            schedule.step()
        print(f"epoch {epoch + 1} of {EPOCHS}: last loss {loss.item():.3f}", flush=True)


def export(network: nn.Module, path: Path) -> None:
    torch.onnx.export(
        nn.Sequential(*network, nn.Softmax(dim=1)).eval(),
        (torch.zeros(1, 1, SIDE, SIDE),),
        path,
        input_names=["picture"],
        output_names=["probabilities"],
        opset_version=17,
        dynamo=False,
        do_constant_folding=False,  # Leaves the batch norms for Strop to fold.
    )
    assert any(node.op_type == "BatchNormalization" for node in onnx.load(path).graph.node)


def accuracy(path: Path, pictures: Tensor, classes: Tensor) -> float:
    """Measures the exported file, not the network that it came from."""
    # ONNX Runtime reads this when it is imported.
    os.environ["ORT_DISABLE_TELEMETRY"] = "1"
    import onnxruntime

    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = 1
    session = onnxruntime.InferenceSession(path, options)
    guesses = [session.run(None, {"picture": one.numpy()})[0].argmax() for one in pictures.split(1)]
    return float(np.mean(np.array(guesses) == classes.numpy()))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--data", type=Path, default=Path("/usr/share/datasets/fashion-mnist"))
    data = parser.parse_args().data
    torch.manual_seed(0)
    torch.set_num_threads(1)  # Sums in one order, so that a machine repeats its own result.
    network = make_network()
    train(network, *read_split(data, "train"))
    export(network, HERE / "model.onnx")
    (HERE / "labels.txt").write_text("".join(f"{label}\n" for label in LABELS))
    print(f"test accuracy {accuracy(HERE / 'model.onnx', *read_split(data, 't10k')):.2%}")


if __name__ == "__main__":
    main()
