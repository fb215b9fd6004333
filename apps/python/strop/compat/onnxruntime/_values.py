"""OrtValue: a NumPy array under ONNX Runtime's names."""

from collections.abc import Sequence
from typing import Any, NoReturn

import numpy as np
from numpy.typing import DTypeLike, NDArray

from strop._arguments import dtype_named
from strop.compat.onnxruntime._devices import OrtMemoryInfo, require_cpu
from strop.compat.onnxruntime._errors import UsageError, lacking

# NumPy's names, by ONNX's numbers.
ELEMENT_TYPES = {
    1: "float32",
    2: "uint8",
    3: "int8",
    4: "uint16",
    5: "int16",
    6: "int32",
    7: "int64",
    9: "bool",
    10: "float16",
    11: "float64",
    12: "uint32",
    13: "uint64",
    16: "bfloat16",
}
ELEMENT_NUMBERS = {name: number for number, name in ELEMENT_TYPES.items()}
# Where ONNX's name for a type is not NumPy's.
ONNX_NAMES = {"float32": "float", "float64": "double"}

ElementType = DTypeLike | int


def tensor_type(dtype: np.dtype[Any]) -> str:
    return f"tensor({ONNX_NAMES.get(dtype.name, dtype.name)})"


def element_dtype(element_type: ElementType) -> np.dtype[Any]:
    """From ONNX's number, or from anything that NumPy takes."""
    is_number = isinstance(element_type, int)
    name = ELEMENT_TYPES.get(element_type) if is_number else np.dtype(element_type).name  # type: ignore[arg-type]
    if name is None or name not in ELEMENT_NUMBERS:
        raise lacking(f"tensors of the type {element_type}")
    return dtype_named(name, "the tensor")


class Capsule:
    """NumPy takes DLPack only from an object that exports it."""

    def __init__(self, capsule: object) -> None:
        self._capsule = capsule

    def __dlpack__(self, **kwargs: object) -> object:
        return self._capsule


class OrtValue:
    """A tensor, which shares its memory with the array that it is made from or gives."""

    def __init__(self, value: NDArray[Any] | list[dict[Any, float]] | None, kind: str = "") -> None:
        self._value = value
        # The type of what is no tensor.
        self._kind = kind

    @classmethod
    def ortvalue_from_numpy(
        cls,
        numpy_obj: NDArray[Any],
        /,
        device_type: str = "cpu",
        device_id: int = 0,
        vendor_id: int = -1,
    ) -> "OrtValue":
        require_cpu(device_type)
        return cls(np.require(numpy_obj, element_dtype(numpy_obj.dtype), ["C", "A", "E"]))

    @classmethod
    def ortvalue_from_numpy_with_onnx_type(
        cls, data: NDArray[Any], /, onnx_element_type: int
    ) -> "OrtValue":
        """Reads the array's bits as that type."""
        dtype = element_dtype(onnx_element_type)
        if dtype.itemsize != data.itemsize:
            raise UsageError(f"an array of {data.dtype} cannot be read as {dtype}")
        return cls.ortvalue_from_numpy(data.view(dtype))

    @classmethod
    def ortvalue_from_shape_and_type(
        cls,
        shape: Sequence[int],
        element_type: ElementType,
        device_type: str = "cpu",
        device_id: int = 0,
        vendor_id: int = -1,
        memory_info: OrtMemoryInfo | None = None,
    ) -> "OrtValue":
        require_cpu(device_type)
        return cls(np.zeros(shape, element_dtype(element_type)))

    @classmethod
    def from_dlpack(cls, data: Any, /) -> "OrtValue":  # noqa: ANN401
        exporter: Any = data if hasattr(data, "__dlpack__") else Capsule(data)
        return cls.ortvalue_from_numpy(np.from_dlpack(exporter))

    @classmethod
    def ort_value_from_sparse_tensor(cls, sparse_tensor: object) -> NoReturn:
        raise lacking("OrtValue.ort_value_from_sparse_tensor")

    def as_sparse_tensor(self) -> NoReturn:
        raise lacking("OrtValue.as_sparse_tensor")

    def numpy(self) -> NDArray[Any]:
        if not isinstance(self._value, np.ndarray):
            raise UsageError(f"the OrtValue holds {self._kind or 'nothing'}, not a tensor")
        return self._value

    def data_ptr(self) -> int:
        return self.numpy().ctypes.data

    def device_name(self) -> str:
        return "cpu"

    def shape(self) -> list[int]:
        return list(self.numpy().shape)

    def data_type(self) -> str:
        return self._kind or tensor_type(self.numpy().dtype)

    def element_type(self) -> int:
        return ELEMENT_NUMBERS[self.numpy().dtype.name]

    def tensor_size_in_bytes(self) -> int:
        return self.numpy().nbytes

    def has_value(self) -> bool:
        return self._value is not None

    def is_tensor(self) -> bool:
        return isinstance(self._value, np.ndarray)

    def is_sparse_tensor(self) -> bool:
        return False

    def is_tensor_sequence(self) -> bool:
        return False

    def update_inplace(self, data: "NDArray[Any] | OrtValue") -> None:
        target, source = self.numpy(), np.asarray(data)
        if source.dtype != target.dtype or source.size != target.size:
            raise UsageError(
                f"{source.size} values of {source.dtype} cannot replace "
                f"{target.size} of {target.dtype}"
            )
        target[...] = source.reshape(target.shape)

    def __array__(self, dtype: DTypeLike | None = None, copy: bool | None = None) -> NDArray[Any]:
        # NumPy 1 has no copy=None.
        return np.array(self.numpy(), dtype) if copy else np.asarray(self.numpy(), dtype)

    def __dlpack__(self, **kwargs: Any) -> object:  # noqa: ANN401
        return self.numpy().__dlpack__(**kwargs)

    def __dlpack_device__(self) -> tuple[int, int]:
        return self.numpy().__dlpack_device__()


def copy_tensors(src: Sequence[OrtValue], dst: Sequence[OrtValue], stream: object = None) -> None:
    for source, target in zip(src, dst, strict=True):
        target.update_inplace(source)
