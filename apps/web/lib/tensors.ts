// Copies typed arrays into a session's inputs, and out of its outputs.
import type { Pointer } from "./c_api.js";
import { invalid } from "./error.js";
import { bytesOf, type Instance } from "./instance.js";
import type { DataType, Port, Tensor, TypedArray } from "./types.js";

const ARRAYS: Record<DataType, { name: string; new (buffer: ArrayBuffer): TypedArray }> = {
  float32: Float32Array,
  float64: Float64Array,
  float16: Uint16Array,
  bfloat16: Uint16Array,
  int8: Int8Array,
  int16: Int16Array,
  int32: Int32Array,
  int64: BigInt64Array,
  uint8: Uint8Array,
  uint16: Uint16Array,
  uint32: Uint32Array,
  uint64: BigUint64Array,
  bool: Uint8Array,
};

/** One input of the session's current signature. */
export interface Slot {
  readonly wasm: Instance;
  readonly session: Pointer;
  readonly index: number;
  readonly port: Port;
}

export function titleOf(port: Port): string {
  return `input '${port.name}'`;
}

/** Such as "Float32Array". Unlike `instanceof`, it knows the arrays of other frames and contexts. */
export function kindOf(value: unknown): string {
  return Object.prototype.toString.call(value).slice("[object ".length, -1);
}

export function setShape({ wasm, session, index, port }: Slot, shape: readonly number[]): void {
  const sizes = wasm.lendShape(shape, titleOf(port));
  wasm.check(wasm.c.strop_session_set_input_shape(session, index, sizes, shape.length));
}

export function setArray(slot: Slot, data: TypedArray, shape?: readonly number[]): void {
  const { wasm, session, index, port } = slot;
  const title = titleOf(port);
  const wanted = ARRAYS[port.type].name;
  if (kindOf(data) !== wanted) {
    throw invalid(`${title} is ${port.type}, so it takes ${wanted}, not ${kindOf(data)}`);
  }
  if (!shape) throw invalid(`${title} has dynamic dimensions, so give it as { shape, data }`);
  setShape(slot, shape);
  const count = shape.reduce((product, size) => product * size, 1);
  if (data.length !== count) {
    throw invalid(`${title} has ${data.length} elements, but [${shape.join(", ")}] has ${count}`);
  }
  if (port.type === "bool" && data.some((value) => value > 1)) {
    throw invalid(`${title} is bool, so its elements must be 0 or 1`);
  }
  wasm.check(wasm.c.strop_session_input_buffer(session, index, wasm.results[0], wasm.results[1]));
  if (count > 0) wasm.view(wasm.result(0), wasm.result(1)).set(bytesOf(data));
}

export function readOutput(wasm: Instance, session: Pointer, index: number, port: Port): Tensor {
  const [first, second] = wasm.results;
  wasm.check(wasm.c.strop_session_output_shape(session, index, first, second));
  const shape = wasm.resultShape();
  wasm.check(wasm.c.strop_session_output(session, index, first, second));
  const copy = wasm.view(wasm.result(0), wasm.result(1)).slice();
  return { type: port.type, shape, data: new ARRAYS[port.type](copy.buffer) } as Tensor;
}
