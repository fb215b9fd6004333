"""Outputs that a model keeps as the inputs of its next call."""

from collections.abc import Iterator, Mapping
from typing import Any

from numpy.typing import ArrayLike, NDArray

from strop import _native
from strop._arguments import conform, listed, positions_of
from strop._errors import InvalidError
from strop._ports import Port, make_port


def keep_state(session: _native.Session, pairs: Mapping[str, str]) -> None:
    """Keeps each output as its input, in every signature that has both."""
    signatures = [
        (positions_of(list(map(make_port, outputs))), positions_of(list(map(make_port, inputs))))
        for _, inputs, outputs in session.signatures()
    ]
    for output_name, input_name in pairs.items():
        places = [
            (number, outputs[output_name], inputs[input_name])
            for number, (outputs, inputs) in enumerate(signatures)
            if output_name in outputs and input_name in inputs
        ]
        if not places:
            outputs, inputs = signatures[0]
            raise InvalidError(
                f"cannot keep output {output_name!r} as input {input_name!r}: the model's outputs "
                f"are {listed(outputs)}, and its inputs {listed(inputs)}"
            )
        for place in places:
            session.keep_state(*place)


class State(Mapping[str, NDArray[Any]]):
    """What a model keeps, by the inputs' aliases or else names. Reading and setting both copy."""

    def __init__(self, session: _native.Session) -> None:
        self._session = session
        self._places: dict[str, tuple[int, int, Port]] = {}
        self._names: dict[str, None] = {}
        for number, (_, inputs, _) in enumerate(session.signatures()):
            for _, position in session.kept(number):
                port = make_port(inputs[position])
                self._names[port.alias or port.name] = None
                for name in (port.alias or port.name, port.name):
                    self._places.setdefault(name, (number, position, port))

    def __getitem__(self, name: str) -> NDArray[Any]:
        number, position, port = self._places[name]
        return self._session.read_state(number, position, port.dtype)

    def __setitem__(self, name: str, value: ArrayLike) -> None:
        number, position, port = self._places[name]
        self._session.set_state(number, position, conform(value, port), port.dtype)

    def __contains__(self, name: object) -> bool:
        return name in self._places

    def __iter__(self) -> Iterator[str]:
        return iter(self._names)

    def __len__(self) -> int:
        return len(self._names)
