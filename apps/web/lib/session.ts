// A loaded model's one session, and the calls of its signatures.
import type { Pointer } from "./c_api.js";
import { invalid, StropError } from "./error.js";
import { asStropError, type Instance } from "./instance.js";
import { setPicture } from "./pictures.js";
import { listOf, readPort } from "./ports.js";
import { kindOf, readOutput, type Slot, setArray, titleOf } from "./tensors.js";
import type { Input, Inputs, Port, Signature } from "./types.js";

function inOrder(given: Inputs, ports: readonly Port[]): readonly unknown[] {
  if (Array.isArray(given)) {
    if (given.length <= ports.length) return given;
    throw invalid(`${given.length} inputs are given, but the model takes ${ports.length}`);
  }
  if (kindOf(given) !== "Object") {
    throw invalid(`run takes an array of inputs, or an object of them, not ${kindOf(given)}`);
  }
  const ordered: unknown[] = [];
  for (const [name, input] of Object.entries(given)) {
    const port = ports.find((p) => p.name === name) ?? ports.find((p) => p.alias === name);
    if (!port) {
      const names = ports.map((p) => `'${p.name}'`).join(", ");
      throw invalid(`there is no input '${name}'; the model's inputs are ${names}`);
    }
    const index = ports.indexOf(port);
    if (index in ordered) throw invalid(`${titleOf(port)} is given twice`);
    ordered[index] = input;
  }
  return ordered;
}

function setInput(slot: Slot, given: unknown, suggested?: readonly number[]): void {
  if (given === undefined || given === null) throw invalid(`${titleOf(slot.port)} is missing`);
  const input = given as Input;
  if (typeof input === "object" && "picture" in input) setPicture(slot, input, suggested);
  else if (typeof input === "object" && "data" in input)
    setArray(slot, input.data, input.shape ?? suggested);
  else setArray(slot, input, suggested);
}

export class Session {
  /** Or the reason why there no longer is one. Nothing else may hold on to it. */
  #wasm: Instance | StropError;
  readonly #handle: Pointer;

  constructor(wasm: Instance, model: Pointer) {
    this.#wasm = wasm;
    this.#handle = wasm.handle((result) => wasm.c.strop_session_create(model, 0, result));
  }

  release(): void {
    this.#wasm = invalid("the model has been released");
  }

  reset(): void {
    this.#use((wasm) => wasm.check(wasm.c.strop_session_reset_state(this.#handle)));
  }

  /** To be called before any run, which would replace the shapes that the file suggests. */
  describe(model: Pointer, index: number): Signature {
    const { suggested, ...declared } = this.#use((wasm) => {
      const { c, results } = wasm;
      const signature = c.strop_model_signature(model, index);
      wasm.check(c.strop_session_select_signature(this.#handle, index));
      const inputs = listOf(c.strop_signature_input_count(signature), (i) =>
        readPort(wasm, c.strop_signature_input(signature, i)),
      );
      return {
        name: wasm.text(c.strop_signature_name(signature)),
        inputs,
        outputs: listOf(c.strop_signature_output_count(signature), (i) =>
          readPort(wasm, c.strop_signature_output(signature, i)),
        ),
        suggested: inputs.map((_, i) =>
          c.strop_session_input_shape(this.#handle, i, results[0], results[1]) === 0
            ? wasm.resultShape()
            : undefined,
        ),
      };
    });
    const session = this.#handle;
    const run = (inputs: Inputs) =>
      this.#use((wasm) => {
        const given = inOrder(inputs, declared.inputs);
        wasm.check(wasm.c.strop_session_select_signature(session, index));
        for (const [i, port] of declared.inputs.entries()) {
          setInput({ wasm, session, index: i, port }, given[i], suggested[i]);
        }
        wasm.freeTemporaries();
        wasm.check(wasm.c.strop_session_run(session));
        return declared.outputs.map((port, i) => readOutput(wasm, session, i, port));
      });
    return { ...declared, run };
  }

  #use<T>(work: (wasm: Instance) => T): T {
    const wasm = this.#wasm;
    if (wasm instanceof StropError) throw new StropError(wasm.code, wasm.message);
    try {
      return work(wasm);
    } catch (cause) {
      const error = asStropError(cause);
      if (error !== cause && error.code === "internal") this.#wasm = error;
      throw error;
    } finally {
      if (this.#wasm === wasm) wasm.freeTemporaries();
    }
  }
}
