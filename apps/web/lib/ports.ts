// Reads what a model declares.
import type { Pointer } from "./c_api.js";
import type { Instance } from "./instance.js";
import type { DataType, Normalization, Port, Quantization } from "./types.js";

export function listOf<T>(length: number, item: (index: number) => T): T[] {
  return Array.from({ length }, (_, index) => item(index));
}

function readShape(wasm: Instance, port: Pointer): Port["shape"] {
  if (!wasm.c.strop_port_shape(port, wasm.results[0], wasm.results[1])) return null;
  return wasm
    .resultShape()
    .map((size, axis) =>
      size >= 0 ? size : wasm.text(wasm.c.strop_port_size_name(port, axis)) || null,
    );
}

function readQuantization(wasm: Instance, port: Pointer): Quantization | null {
  const count = wasm.c.strop_port_quantization(port, ...wasm.results);
  if (count === 0) return null;
  return {
    scales: wasm.floats(wasm.result(0), count),
    zeroPoints: wasm.integers(wasm.result(1), count),
    axis: wasm.result(2) < 0 ? null : wasm.result(2),
  };
}

function readNormalization(wasm: Instance, port: Pointer): Normalization | null {
  const count = wasm.c.strop_port_normalization(port, wasm.results[0], wasm.results[1]);
  if (count === 0) return null;
  return {
    mean: wasm.floats(wasm.result(0), count),
    deviation: wasm.floats(wasm.result(1), count),
  };
}

export function readPort(wasm: Instance, port: Pointer): Port {
  const { c } = wasm;
  return {
    name: wasm.text(c.strop_port_name(port)),
    alias: wasm.text(c.strop_port_alias(port)) || null,
    type: wasm.text(c.strop_type_name(c.strop_port_type(port))) as DataType,
    shape: readShape(wasm, port),
    quantization: readQuantization(wasm, port),
    normalization: readNormalization(wasm, port),
    labels: listOf(c.strop_port_label_count(port), (i) => wasm.text(c.strop_port_label(port, i))),
  };
}
