"""Small language models with seeded weights, in the two styles that real ones are exported in."""

from pathlib import Path

import numpy as np
import onnx
from onnx import TensorProto, helper, numpy_helper
from onnxruntime.quantization.matmul_nbits_quantizer import MatMulNBitsQuantizer

from apps.examples.export_decoders import cache_names, quantize_to_int8
from tests.conformance.onnx_models import IR_VERSION, Array, i64

VOCABULARY, POSITIONS, LAYERS, HEADS, HEAD_SIZE = 301, 256, 2, 4, 32
WIDTH = HEADS * HEAD_SIZE


class DecoderWriter:
    def __init__(self) -> None:
        self.random = np.random.default_rng(0)
        self.nodes: list[onnx.NodeProto] = []
        self.constants: list[onnx.TensorProto] = []

    def constant(self, array: Array, name: str = "") -> str:
        self.constants.append(numpy_helper.from_array(array, name or f"c{len(self.constants)}"))
        return self.constants[-1].name

    def weights(self, *shape: int, scale: float = 1, mean: float = 0) -> Array:
        return self.random.normal(mean, scale, shape).astype(np.float32)

    def add_many(
        self, op: str, inputs: list[str | Array], outputs: list[str], **attributes: object
    ) -> list[str]:
        """`op` may start with a domain. An output named "?" gets a new name."""
        names = [x if isinstance(x, str) else self.constant(x) for x in inputs]
        outputs = [x.replace("?", f"v{len(self.nodes)}.{i}") for i, x in enumerate(outputs)]
        domain, _, op_type = op.rpartition(".")
        node = helper.make_node(op_type, names, outputs, f"n{len(self.nodes)}", domain=domain)
        node.attribute.extend(helper.make_attribute(*item) for item in attributes.items())
        self.nodes.append(node)
        return outputs

    def add(self, op: str, *inputs: str | Array, **attributes: object) -> str:
        return self.add_many(op, list(inputs), ["?"], **attributes)[0]

    def project(self, x: str, inputs: int, outputs: int) -> str:
        return self.add("MatMul", x, self.weights(inputs, outputs, scale=inputs**-0.5))

    def gain(self) -> Array:
        return self.weights(WIDTH, scale=0.1, mean=1)

    def model(self, integer_inputs: dict[str, str], cache_heads: int) -> onnx.ModelProto:
        """`integer_inputs` has the name of each one's second axis."""

        def floats(name: str, *shape: int | str) -> onnx.ValueInfoProto:
            return helper.make_tensor_value_info(name, TensorProto.FLOAT, ["batch", *shape])

        def cache(prefix: str, length: str) -> list[onnx.ValueInfoProto]:
            return [floats(x, cache_heads, length, HEAD_SIZE) for x in cache_names(prefix, LAYERS)]

        inputs = [
            helper.make_tensor_value_info(name, TensorProto.INT64, ["batch", axis])
            for name, axis in integer_inputs.items()
        ]
        graph = helper.make_graph(
            self.nodes,
            "decoder",
            [*inputs, *cache("past_key_values", "past")],
            [floats("logits", "new", VOCABULARY), *cache("present", "all")],
            self.constants,
        )
        opsets = [helper.make_opsetid("", 21), helper.make_opsetid("com.microsoft", 1)]
        return helper.make_model(graph, opset_imports=opsets, ir_version=IR_VERSION)


def traced_decoder() -> onnx.ModelProto:
    """GPT-2, as PyTorch traces it: attention in plain operators, and a Concat onto the cache."""
    writer = DecoderWriter()
    add, weights = writer.add, writer.weights
    zero, one = np.array(0), np.array(1)

    def f32(number: float) -> Array:
        return np.array(number, np.float32)

    def dense(x: str, inputs: int, outputs: int) -> str:
        return add("Add", writer.project(x, inputs, outputs), weights(outputs, scale=0.1))

    def norm(x: str) -> str:
        return add("LayerNormalization", x, writer.gain(), weights(WIDTH, scale=0.1))

    def heads(x: str) -> str:
        return add("Transpose", add("Reshape", x, i64(0, 0, HEADS, HEAD_SIZE)), perm=[0, 2, 1, 3])

    past = add("Gather", add("Shape", "past_key_values.0.key"), np.array(2))
    total = add("Add", past, add("Gather", add("Shape", "input_ids"), one))
    queries = add("Unsqueeze", add("Range", past, total, one), i64(1))
    is_earlier = add("LessOrEqual", add("Range", zero, total, one), queries)
    is_token = add("Unsqueeze", add("Cast", "attention_mask", to=TensorProto.BOOL), i64(1, 2))
    mask = add("Where", add("And", is_earlier, is_token), f32(0), f32(-np.inf))

    x = add(
        "Add",
        add("Gather", weights(VOCABULARY, WIDTH), "input_ids"),
        add("Gather", weights(POSITIONS, WIDTH), "position_ids"),
    )
    for layer in range(LAYERS):
        packed = dense(norm(x), WIDTH, 3 * WIDTH)
        q, k, v = map(heads, writer.add_many("Split", [packed], ["?"] * 3, axis=2, num_outputs=3))
        for kind, new in {"key": k, "value": v}.items():
            old = f"past_key_values.{layer}.{kind}"
            writer.add_many("Concat", [old, new], [f"present.{layer}.{kind}"], axis=-2)
        k = add("Transpose", f"present.{layer}.key", perm=[0, 1, 3, 2])
        scores = add("MatMul", *(add("Mul", each, f32(HEAD_SIZE**-0.25)) for each in (q, k)))
        shares = add("Softmax", add("Add", scores, mask))
        shares = add("Where", add("IsNaN", shares), f32(0), shares)
        mixed = add("Transpose", add("MatMul", shares, f"present.{layer}.value"), perm=[0, 2, 1, 3])
        x = add("Add", x, dense(add("Reshape", mixed, i64(0, 0, WIDTH)), WIDTH, WIDTH))
        hidden = add("Gelu", dense(norm(x), WIDTH, 2 * WIDTH), approximate="tanh")
        x = add("Add", x, dense(hidden, 2 * WIDTH, WIDTH))
    writer.add_many("MatMul", [norm(x), weights(WIDTH, VOCABULARY, scale=0.2)], ["logits"])
    return writer.model({"input_ids": "new", "attention_mask": "all", "position_ids": "new"}, HEADS)


def built_decoder() -> onnx.ModelProto:
    """Llama, as ONNX Runtime's model builder writes it. The head's weights are the embeddings."""
    writer = DecoderWriter()
    add, project = writer.add, writer.project
    cache_heads = HEADS // 2
    angles = np.outer(np.arange(POSITIONS), 1e4 ** -np.linspace(0, 1, HEAD_SIZE // 2, False))
    rotation = [writer.constant(part(angles).astype(np.float32)) for part in (np.cos, np.sin)]
    last = add("Sub", add("ReduceSum", "attention_mask", i64(1), keepdims=0), i64(1))
    total = add("Gather", add("Shape", "attention_mask"), np.array(1))
    lengths = [add("Cast", each, to=TensorProto.INT32) for each in (last, total)]

    def add_and_norm(x: str, addend: str) -> tuple[str, str]:
        op = "com.microsoft.SkipSimplifiedLayerNormalization"
        outputs = writer.add_many(op, [x, addend, writer.gain()], ["?", "", "", "?"], epsilon=1e-5)
        return outputs[3], outputs[0]

    # Small, or the shared weights would make each token predict itself.
    table = writer.weights(VOCABULARY, WIDTH, scale=0.1)
    x = add("Gather", writer.constant(table, "embeddings"), "input_ids")
    normed = add("SimplifiedLayerNormalization", x, writer.gain(), axis=-1, epsilon=1e-5)
    for layer in range(LAYERS):
        packed = project(normed, WIDTH, WIDTH + 2 * cache_heads * HEAD_SIZE)
        past = [f"past_key_values.{layer}.{kind}" for kind in ("key", "value")]
        mixed, *_ = writer.add_many(
            "com.microsoft.GroupQueryAttention",
            [packed, "", "", *past, *lengths, *rotation],
            ["?", f"present.{layer}.key", f"present.{layer}.value"],
            num_heads=HEADS,
            kv_num_heads=cache_heads,
            do_rotary=1,
        )
        x, normed = add_and_norm(x, project(mixed, WIDTH, WIDTH))
        gate, up = (project(normed, WIDTH, 3 * WIDTH) for _ in range(2))
        hidden = add("Mul", add("Mul", gate, add("Sigmoid", gate)), up)
        x, normed = add_and_norm(x, project(hidden, 3 * WIDTH, WIDTH))
    writer.add_many("MatMul", [normed, table.T], ["logits"])
    return writer.model({"input_ids": "new", "attention_mask": "all"}, cache_heads)


def with_int4_weights(model: onnx.ModelProto, **options: object) -> onnx.ModelProto:
    quantizer = MatMulNBitsQuantizer(model, **options)
    quantizer.process()
    quantized: onnx.ModelProto = quantizer.model.model
    return quantized


def built_int4_decoder() -> onnx.ModelProto:
    """The embeddings are looked up in the head's packed weights."""
    blocks = {"bits": 4, "block_size": 32}
    model = with_int4_weights(built_decoder(), is_symmetric=True, accuracy_level=4, **blocks)
    graph = model.graph
    _, packed, scales = next(node for node in graph.node if node.output[0] == "logits").input
    place = next(i for i, node in enumerate(graph.node) if "embeddings" in node.input)
    writer = DecoderWriter()
    rows = writer.add("Reshape", packed, writer.constant(i64(VOCABULARY, WIDTH // 2), "rows"))
    writer.add_many(
        "com.microsoft.GatherBlockQuantized",
        [rows, "input_ids", scales],
        list(graph.node.pop(place).output),
        gather_axis=0,
        quantize_axis=1,
        **blocks,
    )
    # The writer's names have been taken.
    writer.nodes[0].output[0] = writer.nodes[1].input[0] = "packed_rows"
    for node in reversed(writer.nodes):
        node.name = node.op_type
        graph.node.insert(place, node)
    graph.initializer.remove(next(x for x in graph.initializer if x.name == "embeddings"))
    graph.initializer.extend(writer.constants)
    return model


def write_decoders(folder: Path) -> None:
    """Writes traced, traced_int8, traced_int4, built and built_int4, each as an .onnx file."""
    onnx.save(traced_decoder(), folder / "traced.onnx")
    quantize_to_int8(folder / "traced.onnx")
    onnx.save(with_int4_weights(traced_decoder()), folder / "traced_int4.onnx")
    onnx.save(built_decoder(), folder / "built.onnx")
    onnx.save(built_int4_decoder(), folder / "built_int4.onnx")
