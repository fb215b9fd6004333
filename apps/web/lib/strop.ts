// The package's entry point.
import type { Pointer } from "./c_api.js";
import { invalid } from "./error.js";
import { asStropError, Instance } from "./instance.js";
import { listOf } from "./ports.js";
import { Session } from "./session.js";
import { kindOf } from "./tensors.js";
import type { LoadOptions, Model, Signature } from "./types.js";

export { type ErrorCode, StropError } from "./error.js";
export type * from "./types.js";

const STROP_MEMORY_BORROW = 1;

function makeOptions(wasm: Instance, options: LoadOptions): Pointer {
  const { shapes = {}, precision = "auto", memoryLimit = 0, timeLimit = 0, ...others } = options;
  const [other] = Object.keys(others);
  if (other !== undefined) throw invalid(`there is no option '${other}'`);
  if (!Number.isSafeInteger(memoryLimit) || memoryLimit < 0) {
    throw invalid("memoryLimit must be a whole number of bytes");
  }
  const { c } = wasm;
  const handle = wasm.handle(c.strop_options_create);
  wasm.check(c.strop_options_set_precision(handle, wasm.lendText(precision)));
  wasm.check(c.strop_options_set_memory_limit(handle, BigInt(memoryLimit)));
  wasm.check(c.strop_options_set_time_limit(handle, timeLimit));
  for (const [name, shape] of Object.entries(shapes)) {
    const sizes = wasm.lendShape(shape, `input '${name}'`);
    wasm.check(c.strop_options_pin_shape(handle, wasm.lendText(name), sizes, shape.length));
  }
  return handle;
}

function loadModel(wasm: Instance, file: ArrayBufferView, options: LoadOptions): Pointer {
  const settings = makeOptions(wasm, options);
  const data = wasm.keep(file);
  return wasm.handle((result) =>
    wasm.c.strop_model_load_memory(data, file.byteLength, STROP_MEMORY_BORROW, settings, result),
  );
}

function readMetadata(wasm: Instance, model: Pointer): Map<string, string> {
  const { c } = wasm;
  return new Map(
    listOf(c.strop_model_metadata_count(model), (i) => [
      wasm.text(c.strop_model_metadata_key(model, i)),
      wasm.text(c.strop_model_metadata_value(model, i)),
    ]),
  );
}

/** Apart from `load`, so that no closure of the model's can keep the instance or the file alive. */
function modelOf(session: Session, model: Pointer, signatureCount: number) {
  const signatures = listOf(signatureCount, (index) => session.describe(model, index));
  return {
    ...(signatures[0] as Signature),
    signatures: new Map(signatures.map((signature) => [signature.name, signature])),
    reset: () => session.reset(),
    release: () => session.release(),
  };
}

/**
 * Loads and optimizes a .tflite, .onnx or .strop file, whose content tells the format. The bytes
 * are copied, and must stay unchanged until the promise settles.
 */
export async function load(
  file: ArrayBuffer | ArrayBufferView,
  options: LoadOptions = {},
): Promise<Model> {
  if (!ArrayBuffer.isView(file) && kindOf(file) !== "ArrayBuffer") {
    throw invalid(`load takes a file's content, as ArrayBuffer or Uint8Array, not ${kindOf(file)}`);
  }
  const bytes = ArrayBuffer.isView(file) ? file : new Uint8Array(file);
  try {
    const wasm = await Instance.create();
    const model = loadModel(wasm, bytes, options);
    const count = wasm.c.strop_model_signature_count(model);
    const metadata = readMetadata(wasm, model);
    return { ...modelOf(new Session(wasm, model), model, count), metadata };
  } catch (cause) {
    throw asStropError(cause);
  }
}
