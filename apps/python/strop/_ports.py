"""What a model declares about its inputs and outputs."""

from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any

import numpy as np

from strop._arguments import dtype_named

if TYPE_CHECKING:
    from strop._native import PortFields


@dataclass(frozen=True)
class Quantization:
    """real = scale * (stored - zero point), with one pair in all or one per index of `axis`."""

    scales: tuple[float, ...]
    zero_points: tuple[int, ...]
    axis: int | None


@dataclass(frozen=True)
class Normalization:
    """(pixel - mean) / deviation for pixels from 0 to 255, with one pair or one per channel."""

    mean: tuple[float, ...]
    deviation: tuple[float, ...]


@dataclass(frozen=True, kw_only=True)
class Port:
    """An input or output. In `shape` a dynamic dimension is its name, or None if it has none."""

    name: str
    alias: str | None
    dtype: np.dtype[Any]
    shape: tuple[int | str | None, ...] | None
    quantization: Quantization | None
    normalization: Normalization | None
    labels: tuple[str, ...] = field(repr=False)


def make_port(fields: "PortFields") -> Port:
    shape = None
    if fields["shape"] is not None:
        sizes = zip(fields["shape"], fields["size_names"], strict=True)
        shape = tuple(size if size >= 0 else name or None for size, name in sizes)
    quantization = None
    if fields["scales"]:
        axis = fields["axis"] if fields["axis"] >= 0 else None
        quantization = Quantization(tuple(fields["scales"]), tuple(fields["zero_points"]), axis)
    normalization = None
    if fields["mean"]:
        normalization = Normalization(tuple(fields["mean"]), tuple(fields["deviation"]))
    return Port(
        name=fields["name"],
        alias=fields["alias"] or None,
        dtype=dtype_named(fields["type"], repr(fields["name"])),
        shape=shape,
        quantization=quantization,
        normalization=normalization,
        labels=tuple(fields["labels"]),
    )
