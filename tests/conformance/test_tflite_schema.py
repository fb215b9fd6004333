"""Every field of the installed LiteRT's schema is read, known to be harmless, or refused."""

import inspect
import re

import flatbuffers
import numpy as np
import pytest

from tests.conformance.tflite_cases.case import INT64_CODE, floats
from tests.conformance.tflite_models import Model, Scale, filled, options, schema
from tests.conftest import ROOT

OUR_SCHEMA = re.sub(r"//.*", "", (ROOT / "schema/formats/tflite/model.fbs").read_text())

# Our name for each table that is not an operator's options, and LiteRT's.
TABLES = {
    "Alias": "TensorMap",
    "Buffer": "Buffer",
    "Blockwise": "BlockwiseQuantization",
    "CompositeOptions": "StableHLOCompositeOptions",
    "Int32List": "Int32Vector",
    "Model": "Model",
    "NamedBuffer": "Metadata",
    "Operator": "Operator",
    "OperatorKind": "OperatorCode",
    "Quantization": "QuantizationParameters",
    "Signature": "SignatureDef",
    "SparseLevel": "DimensionMetadata",
    "Sparsity": "SparsityParameters",
    "Subgraph": "SubGraph",
    "Tensor": "Tensor",
    "Uint16List": "Uint16Vector",
    "Uint8List": "Uint8Vector",
}
# The fields that model.fbs leaves out.
HARMLESS = {
    # For debuggers.
    "Operator.DebugMetadataIndex",
    "SubGraph.DebugMetadataIndex",
    # Only a tensor's external_buffer leads to these, and that is refused.
    "Model.ExternalBufferGroups",
    "Model.ExternalBuffers",
}
OPTIONS_OF_REFUSED_OPERATORS = {
    "CallOptions",
    "ConcatEmbeddingsOptions",
    "EmbeddingLookupSparseOptions",
    "HashtableOptions",
    "LSHProjectionOptions",
    "RandomOptions",
    "SkipGramOptions",
}
SCALARS = {
    "bool": "Bool",
    "byte": "Int8",
    "int": "Int32",
    "uint": "Uint32",
    "ulong": "Uint64",
    "float": "Float32",
}
OFFSET = "UOffsetTRelative"


def members(enum):
    return {name: number for name, number in vars(enum).items() if name[0].isupper()}


def their_fields():
    """By table and slot: the field's name, its type and its default."""
    adder = r"def (\w+?)Add(\w+)\(builder, \w+\):\s+builder\.Prepend(\w+)Slot\((\d+), .*, (.*)\)"
    tables = {}
    for table, name, kind, slot, default in re.findall(adder, inspect.getsource(schema)):
        tables.setdefault(table, {})[int(slot)] = name, kind, float(default)
    return tables


def our_fields(table):
    """The type and default of each slot."""
    enums = dict(re.findall(r"enum (\w+) : (\w+)", OUR_SCHEMA))
    constants = {"true": 1, **members(schema.TensorType)}
    body = re.search(rf"table {table} {{(.*?)}}", OUR_SCHEMA, re.DOTALL)[1]
    for kind, default in re.findall(r"\w+: ([\[\]\w]+)(?: = (\w+))?", body):
        if f"union {kind} " in OUR_SCHEMA:
            yield "Uint8", 0
        value = float(constants.get(default, default or 0))
        yield SCALARS.get(enums.get(kind, kind), OFFSET), value


THEIR_FIELDS = their_fields()
THEIR_OPTIONS = {number: name for name, number in members(schema.BuiltinOptions).items() if number}
OUR_OPTIONS = {
    name: THEIR_OPTIONS[int(number)]
    for name, number in re.findall(r"^  (\w+Options) = (\d+),", OUR_SCHEMA, re.MULTILINE)
}


@pytest.mark.parametrize(("ours", "theirs"), (TABLES | OUR_OPTIONS).items())
def test_a_table_has_litert_s_fields(ours, theirs):
    fields = list(our_fields(ours))
    for slot, (name, kind, default) in THEIR_FIELDS[theirs].items():
        if slot < len(fields):
            assert fields[slot] == (kind, default), name
        else:
            assert f"{theirs}.{name}" in HARMLESS, "read it, refuse it, or list it as harmless"


def test_no_table_is_overlooked():
    assert set(re.findall(r"table (\w+)", OUR_SCHEMA)) == {*TABLES, *OUR_OPTIONS, "OtherScheme"}
    with_fields = THEIR_FIELDS.keys() & THEIR_OPTIONS.values()
    assert with_fields - set(OUR_OPTIONS.values()) == OPTIONS_OF_REFUSED_OPERATORS


class RawTable:
    """Has the given slots. Each leads to an empty list, or else reads as a small number."""

    def __init__(self, slots):
        self.slots = slots

    def Pack(self, builder: flatbuffers.Builder):
        empty = builder.CreateString("")
        builder.StartObject(max(self.slots) + 1)
        for slot in self.slots:
            builder.PrependUOffsetTRelativeSlot(slot, empty, 0)
        return builder.EndObject()


def negation():
    model = Model()
    model.graph.outputs = model.add("NEG", [model.input(floats(3))])
    return model, model.graph.operators[0]


def inspect_model(strop, folder, model):
    return strop("inspect", model.save(folder / "model.tflite", model.graph.outputs))


@pytest.mark.parametrize(
    "table", [*OUR_OPTIONS.values(), "NegOptions", "StableHLOCompositeOptions", "DilateOptions"]
)
def test_options_with_a_newer_field_are_refused(strop, tmp_path, table):
    model, node = negation()
    union = "" if hasattr(schema.BuiltinOptions, table) else "2"
    setattr(node, f"builtinOptions{union}Type", vars(vars(schema)[f"BuiltinOptions{union}"])[table])
    known = list(THEIR_FIELDS.get(table, ()))
    newer = max(known, default=-1) + 1
    setattr(node, f"builtinOptions{union}", RawTable([*known, newer]))
    done = inspect_model(strop, tmp_path, model)
    assert done.returncode == 1
    assert f"(NEG): field {newer} of its options is newer" in done.stderr


def test_quantization_with_a_newer_field_is_refused(strop, tmp_path):
    model = Model()
    x = model.input(np.zeros(3, np.int8))
    newer = len(THEIR_FIELDS["QuantizationParameters"])
    model.graph.tensors[x].quantization = RawTable([newer])
    model.graph.outputs = [x]
    assert f"field {newer} of its quantization" in inspect_model(strop, tmp_path, model).stderr


@pytest.mark.parametrize(
    ("table", "name"),
    [("Custom", "custom"), ("Blockwise", "blockwise"), ("MultiAxis", "multi_axis")],
)
def test_other_kinds_of_quantization_are_refused_by_name(strop, tmp_path, table, name):
    model = Model()
    x = model.input(np.zeros(3, np.int8), scale=Scale(1))
    quantization = model.graph.tensors[x].quantization
    quantization.detailsType = getattr(schema.QuantizationDetails, f"{table}Quantization")
    quantization.details = filled(f"{table}Quantization")
    model.graph.outputs = model.add("DEQUANTIZE", [x])
    assert f"its quantization is {name}," in inspect_model(strop, tmp_path, model).stderr


@pytest.mark.parametrize(
    ("op", "settings"),
    [
        ("ARG_MAX", options("ArgMax", outputType=INT64_CODE)),
        ("ARG_MIN", options("ArgMin", outputType=INT64_CODE)),
        ("SHAPE", options("Shape", outType=INT64_CODE)),
    ],
)
def test_options_that_retype_an_output_are_refused(strop, tmp_path, op, settings):
    model = Model()
    axis = [] if op == "SHAPE" else [model.constant(np.array(0, np.int32))]
    model.graph.outputs = model.add(op, [model.input(floats(3)), *axis], settings, [np.int32])
    assert "its options make it int64" in inspect_model(strop, tmp_path, model).stderr
