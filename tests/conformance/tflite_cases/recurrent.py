"""Operators with state: in floats, with 8-bit weights alone, and in integers."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from itertools import product

import numpy as np

from tests.conformance.tflite_cases.case import (
    NONE,
    RELU,
    RELU6,
    RELU_N1_TO_1,
    TANH,
    Case,
    Fixed,
    Input,
    State,
    fed_integers,
    floats,
    integer_bias,
    ints,
    symmetric_weights,
    weights,
)
from tests.conformance.tflite_models import Array, Scale, options

BATCH, STEPS, FEATURES, UNITS, PROJECTED = 3, 4, 5, 6, 7
# A hybrid operator rounds its state to int8. A value on a tie may go either way, and moves a result
# by up to a step of the state times a weight.
HYBRID_SLACK = 0.02
# The hybrid forms: whether weights are bytes, and whether inputs are then quantized asymmetrically.
FORMS = ((False, False), (True, False), (True, True))

X = Scale(0.02, -9)
OUTPUT = Scale(0.008, 5)
MEMORY = Scale(2**-11)


def sequence(time_major: bool, steps: int = STEPS, features: int = FEATURES) -> Array:
    return floats(*((steps, BATCH) if time_major else (BATCH, steps)), features, low=-2, high=2)


def matrix(hybrid: bool, *shape: int) -> Fixed:
    """Small enough that errors in the state die away."""
    if hybrid:
        return symmetric_weights(*shape, reach=0.5)
    return Fixed(floats(*shape, low=-0.4, high=0.4))


@dataclass
class Cell:
    """The optional parts of an LSTM."""

    input_gate: bool = True
    peepholes: bool = False
    projection: bool = False
    norms: bool = False
    diagonal: bool = False

    @property
    def width(self) -> int:
        return PROJECTED if self.projection else UNITS

    def per_gate(self, four: list[Fixed]) -> list[Input]:
        return [four[0] if self.input_gate else None, *four[1:]]

    def float_weights(self, hybrid: bool) -> list[Input]:
        recurrent = [
            weights(UNITS) if self.diagonal else matrix(hybrid, UNITS, self.width) for _ in range(4)
        ]
        peepholes = self.per_gate([matrix(hybrid, UNITS) for _ in range(3)])
        projection: list[Input] = [matrix(hybrid, PROJECTED, UNITS), weights(PROJECTED)]
        return [
            *self.per_gate([matrix(hybrid, UNITS, FEATURES) for _ in range(4)]),
            *self.per_gate(recurrent),
            *(peepholes if self.peepholes else [None] * 3),
            *self.per_gate([weights(UNITS) for _ in range(4)]),
            *(projection if self.projection else [None] * 2),
        ]

    def float_states(self) -> list[Input]:
        return [State((BATCH, self.width)), State((BATCH, UNITS))]

    def float_inputs(self, x: Array, hybrid: bool) -> list[Input]:
        norms = self.per_gate([weights(UNITS) for _ in range(4)]) if self.norms else []
        return [x, *self.float_weights(hybrid), *self.float_states(), *norms]

    def integer_case(
        self,
        op: str,
        shape: tuple[int, ...],
        memory: Scale = MEMORY,
        x: Scale = X,
        **fields: object,
    ) -> Case:
        direct = [matrix(True, UNITS, FEATURES) for _ in range(4)]
        norms = [symmetric_weights(UNITS, bits=16) for _ in range(4)]
        biases = [integer_bias(UNITS, x, each.scale) for each in direct]
        if self.norms:
            biases = [integer_bias(UNITS, Scale(2**-10), each.scale) for each in norms]
        peepholes = self.per_gate([symmetric_weights(UNITS, bits=16, reach=0.5) for _ in range(3)])
        hidden = Scale(0.009, -3) if self.projection else OUTPUT
        projection = matrix(True, PROJECTED, UNITS)
        projecting: list[Input] = [projection, integer_bias(PROJECTED, hidden, projection.scale)]
        inputs = [
            fed_integers(*shape, FEATURES, dtype=np.int8, scale=x),
            *self.per_gate(direct),
            *self.per_gate([matrix(True, UNITS, self.width) for _ in range(4)]),
            *(peepholes if self.peepholes else [None] * 3),
            *self.per_gate(biases),
            *(projecting if self.projection else [None] * 2),
            State((BATCH, self.width), np.int8, OUTPUT),
            State((BATCH, UNITS), np.int16, memory),
            *(self.per_gate(norms) if self.norms else [None] * 4),
        ]
        table = "LSTM" if op == "LSTM" else "UnidirectionalSequenceLSTM"
        settings = options(table, fusedActivationFunction=TANH, **fields)
        inner = [*(Scale(step) for step in (3e-4, 4e-4, 2e-4, 5e-4)), hidden]
        # A projection adds up several values that may each be one step off.
        slack = 0 if self == Cell() else 2 if self.projection else 1
        return Case(op, inputs, settings, scales=[OUTPUT], intermediates=inner, slack=slack)


CELLS = (
    Cell(),
    Cell(peepholes=True),
    Cell(input_gate=False, peepholes=True),
    Cell(projection=True),
    Cell(peepholes=True, projection=True, norms=True),
    Cell(input_gate=False, norms=True),
)


def float_lstms() -> Iterator[Case]:
    for (i, cell), (hybrid, asymmetric) in product(enumerate(CELLS), FORMS):
        fields = {"fusedActivationFunction": TANH, "asymmetricQuantizeInputs": asymmetric}
        slack = HYBRID_SLACK * hybrid
        clips = {"cellClip": 0.5, "projClip": 0.6}
        inputs = cell.float_inputs(floats(BATCH, FEATURES), hybrid)
        yield Case("LSTM", inputs, options("LSTM", **fields, **clips), slack=slack)
        time_major = (i + asymmetric) % 2 == 0
        settings = options("UnidirectionalSequenceLSTM", timeMajor=time_major, **fields)
        inputs = cell.float_inputs(sequence(time_major), hybrid)
        yield Case("UNIDIRECTIONAL_SEQUENCE_LSTM", inputs, settings, slack=slack)
    # With no activation, LiteRT outputs whatever its scratch memory holds.
    for cell, activation, steps in (
        *((Cell(), RELU_N1_TO_1, STEPS), (Cell(), RELU, 1), (Cell(), RELU6, STEPS)),
        *((Cell(), TANH, 1), (Cell(diagonal=True), TANH, STEPS)),
    ):
        settings = options(
            "UnidirectionalSequenceLSTM", fusedActivationFunction=activation, cellClip=2
        )
        inputs = cell.float_inputs(sequence(False, steps), hybrid=False)
        yield Case("UNIDIRECTIONAL_SEQUENCE_LSTM", inputs, settings)


def integer_lstms() -> Iterator[Case]:
    for i, cell in enumerate(CELLS):
        yield cell.integer_case("LSTM", (BATCH,), cellClip=0.5, projClip=0.6)
        shape = (STEPS, BATCH) if i % 2 else (BATCH, STEPS)
        yield cell.integer_case("UNIDIRECTIONAL_SEQUENCE_LSTM", shape, timeMajor=i % 2)
    # Every format of the memory, over long sequences, from slight inputs to ones that saturate.
    for bits, step in enumerate((0.02, 0.3, 0.002, 0.05, 0.1, 0.02, 0.2)):
        yield Cell().integer_case(
            "UNIDIRECTIONAL_SEQUENCE_LSTM", (BATCH, 100), Scale(2.0 ** (bits - 15)), Scale(step, 4)
        )


def basic_lstms() -> Iterator[Case]:
    settings = options("LSTM", fusedActivationFunction=TANH, kernelType=1)
    state, shape = State((BATCH, UNITS)), (4 * UNITS, FEATURES + UNITS)
    inputs: list[Input] = [
        floats(BATCH, FEATURES),
        state,
        matrix(False, *shape),
        weights(4 * UNITS),
        state,
    ]
    yield Case("LSTM", inputs, settings, [np.float32] * 4)

    unit, factors = Scale(2**-7, 128), Scale(0.003, 120)
    inputs = [
        fed_integers(BATCH, FEATURES, dtype=np.uint8, scale=unit),
        replace(state, dtype=np.uint8, scale=unit),
        Fixed(ints(*shape, low=0, high=255, dtype=np.uint8), factors),
        integer_bias(4 * UNITS, unit, factors),
        replace(state, dtype=np.int16, scale=MEMORY),
    ]
    scales = [unit, MEMORY, unit, Scale(2**-12)]
    # One step of the last output, times the largest weight, is 13 steps of a gate's sum.
    slack = (1, 7, 1, 14)
    yield Case("LSTM", inputs, settings, [np.uint8, np.int16] * 2, scales=scales, slack=slack)


# Time-major, merged outputs, a second sequence, and weights for it.
TWO_WAYS = ((1, 0, 0, 0), (0, 1, 0, 0), (0, 0, 1, 1), (1, 1, 1, 1), (1, 0, 1, 0))


def two_way_lstms() -> Iterator[Case]:
    for (i, way), (hybrid, asymmetric) in product(enumerate(TWO_WAYS), FORMS):
        time_major, merge, second, weighted = map(bool, way)
        # LiteRT reads past the end of the state if it merges outputs whose batch comes first.
        time_major |= merge
        cell = CELLS[i % 4]
        extra = [
            x
            for _ in range(2)
            for x in cell.per_gate([matrix(hybrid, UNITS, FEATURES) for _ in range(4)])
        ]
        inputs = [
            sequence(time_major),
            *cell.float_weights(hybrid),
            *cell.float_weights(hybrid),
            *cell.float_states() * 2,
            sequence(time_major) if second else None,
            *(extra if weighted else [None] * 8),
        ]
        settings = options(
            "BidirectionalSequenceLSTM",
            fusedActivationFunction=TANH,
            timeMajor=time_major,
            mergeOutputs=merge,
            cellClip=i % 2,
            asymmetricQuantizeInputs=asymmetric,
        )
        yield Case(
            "BIDIRECTIONAL_SEQUENCE_LSTM",
            inputs,
            settings,
            [np.float32] * (2 - merge),
            slack=HYBRID_SLACK * hybrid,
        )


def rnn_cell(hybrid: bool) -> list[Input]:
    return [
        matrix(hybrid, UNITS, FEATURES),
        matrix(hybrid, UNITS, UNITS),
        weights(UNITS),
        State((BATCH, UNITS)),
    ]


def rnns() -> Iterator[Case]:
    activations = (NONE, RELU, RELU_N1_TO_1, RELU6, TANH)
    for (activation, way), (hybrid, asymmetric) in product(
        zip(activations, TWO_WAYS, strict=True), FORMS
    ):
        time_major, merge, second, weighted = map(bool, way)
        fields = {"fusedActivationFunction": activation, "asymmetricQuantizeInputs": asymmetric}
        slack = HYBRID_SLACK * hybrid
        yield Case(
            "RNN",
            [floats(BATCH, FEATURES), *rnn_cell(hybrid)],
            options("RNN", **fields),
            slack=slack,
        )
        settings = options("SequenceRNN", timeMajor=time_major, **fields)
        yield Case(
            "UNIDIRECTIONAL_SEQUENCE_RNN",
            [sequence(time_major), *rnn_cell(hybrid)],
            settings,
            slack=slack,
        )
        # LiteRT's hybrid kernel runs a time-major sequence through once for each of its steps.
        time_major &= not hybrid
        # And where the batch comes first, its backward pass never reads the second sequence.
        second &= time_major or weighted
        inputs = [
            sequence(time_major),
            *rnn_cell(hybrid),
            *rnn_cell(hybrid),
            sequence(time_major) if second else None,
            *(matrix(hybrid, UNITS, FEATURES) if weighted else None for _ in range(2)),
        ]
        settings = options(
            "BidirectionalSequenceRNN", timeMajor=time_major, mergeOutputs=merge, **fields
        )
        yield Case(
            "BIDIRECTIONAL_SEQUENCE_RNN", inputs, settings, [np.float32] * (2 - merge), slack=slack
        )


def svdfs() -> Iterator[Case]:
    for rank, ages in ((1, 4), (2, 3), (3, 1)):
        filters, has_bias = rank * UNITS, rank != 2
        state = State((BATCH, filters * ages))
        for activation, (hybrid, asymmetric) in zip((TANH, NONE, RELU), FORMS, strict=True):
            inputs: list[Input] = [
                floats(BATCH, FEATURES),
                matrix(hybrid, filters, FEATURES),
                matrix(hybrid, filters, ages),
                weights(UNITS) if has_bias else None,
                state,
            ]
            yield Case(
                "SVDF",
                inputs,
                options(
                    "SVDF",
                    rank=rank,
                    fusedActivationFunction=activation,
                    asymmetricQuantizeInputs=asymmetric,
                ),
            )
        memory, by_age = Scale(2e-4), symmetric_weights(filters, ages, bits=16, reach=0.3)
        inputs = [
            fed_integers(BATCH, FEATURES, dtype=np.int8, scale=X),
            matrix(True, filters, FEATURES),
            by_age,
            integer_bias(UNITS, memory, by_age.scale) if has_bias else None,
            replace(state, dtype=np.int16, scale=memory),
        ]
        settings = options("SVDF", rank=rank, fusedActivationFunction=RELU)
        yield Case("SVDF", inputs, settings, scales=[Scale(0.02, -20)], slack=1)


FAMILIES = (float_lstms, integer_lstms, basic_lstms, two_way_lstms, rnns, svdfs)
