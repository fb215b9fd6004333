"""ONNX Runtime's exceptions. What is raised is also the Strop error that it stands for."""

import re

from strop._errors import (
    Error,
    FileError,
    InvalidError,
    NotFoundError,
    OutOfMemoryError,
    UnsupportedError,
)


class StatusError(Error):
    """Its text starts as ONNX Runtime's does, since apps search it for the code's name."""

    status = "1 : FAIL"

    def __str__(self) -> str:
        return f"[ONNXRuntimeError] : {self.status} : {super().__str__()}"


class Fail(StatusError):
    pass


class InvalidArgument(StatusError, InvalidError):
    status = "2 : INVALID_ARGUMENT"


class NoSuchFile(StatusError, NotFoundError):
    status = "3 : NO_SUCHFILE"


class NoModel(StatusError):
    status = "4 : NO_MODEL"


class EngineError(StatusError):
    status = "5 : ENGINE_ERROR"


class RuntimeException(StatusError):
    status = "6 : RUNTIME_EXCEPTION"


class InvalidProtobuf(StatusError, InvalidError):
    status = "7 : INVALID_PROTOBUF"


class ModelLoaded(StatusError):
    status = "8 : MODEL_LOADED"


class NotImplemented(StatusError, UnsupportedError):
    status = "9 : NOT_IMPLEMENTED"


class InvalidGraph(StatusError):
    status = "10 : INVALID_GRAPH"


class EPFail(StatusError):
    status = "11 : EP_FAIL"


class ModelLoadCanceled(StatusError):
    status = "12 : MODEL_LOAD_CANCELED"


class ModelRequiresCompilation(StatusError):
    status = "13 : MODEL_REQUIRES_COMPILATION"


class NotFound(StatusError):
    status = "14 : NOT_FOUND"


class DeviceReset(StatusError):
    status = "15 : DEVICE_RESET"


# For each of these failures ONNX Runtime has several classes, and picks by where it notices.


class UnsupportedModel(NotImplemented, InvalidGraph, Fail):
    pass


class InvalidModel(InvalidGraph, Fail, InvalidError):
    pass


class NodeFailure(Fail, InvalidArgument, RuntimeException):
    status = Fail.status


class UnreadableFile(Fail, InvalidProtobuf, FileError):
    status = Fail.status


class NoMemory(RuntimeException, Fail, OutOfMemoryError):
    pass


class UsageError(InvalidError, RuntimeError):
    """Outside loading and running, ONNX Runtime raises a plain RuntimeError."""


# How the readers describe a file that is not a whole protocol buffer.
UNPARSABLE = re.compile(r"file is (truncated|damaged|empty)|is not a \.tflite, \.onnx")


def as_load_error(error: Error) -> StatusError:
    message = str(error)
    if isinstance(error, NotFoundError):
        return NoSuchFile(message)
    if isinstance(error, FileError):
        return UnreadableFile(message)
    if isinstance(error, UnsupportedError):
        return UnsupportedModel(message)
    if isinstance(error, InvalidError):
        return InvalidProtobuf(message) if UNPARSABLE.search(message) else InvalidModel(message)
    return as_run_error(error)


def as_run_error(error: Error) -> StatusError:
    if isinstance(error, InvalidError):
        return NodeFailure(str(error))
    if isinstance(error, UnsupportedError):
        return UnsupportedModel(str(error))
    return (NoMemory if isinstance(error, OutOfMemoryError) else Fail)(str(error))


def lacking(name: str) -> NotImplemented:
    return NotImplemented(f"Strop stands in for ONNX Runtime here, and does not provide {name}")
