"""What Strop raises. Each class is also the built-in exception that a caller would expect."""


class Error(Exception):
    """The base of Strop's exceptions."""

    __module__ = "strop"


class InvalidError(Error, ValueError):
    """The model, an input or an argument is wrong."""

    __module__ = "strop"


class UnsupportedError(Error, NotImplementedError):
    """The model is valid, but Strop cannot run it."""

    __module__ = "strop"


class FileError(Error, OSError):
    """A file cannot be read or written."""

    __module__ = "strop"


class NotFoundError(FileError, FileNotFoundError):
    """A file or folder does not exist."""

    __module__ = "strop"


class OutOfMemoryError(Error, MemoryError):
    """The model or its tensors do not fit in memory."""

    __module__ = "strop"


class TimeLimitError(Error, TimeoutError):
    """A run took longer than the model's time limit."""

    __module__ = "strop"


class InterpreterError(InvalidError, RuntimeError):
    """LiteRT raises a ValueError for some failures and a RuntimeError for others. This is both."""


class StropWarning(UserWarning):
    """Strop carries on, but not quite as it was asked to."""

    __module__ = "strop"
