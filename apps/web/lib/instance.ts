// One instance of strop.wasm, and the moving of values in and out of its memory. That memory never
// shrinks, so each model has an instance of its own, and gives it all back by dropping it.
import type { CApi, Pointer } from "./c_api.js";
import { compiledModule } from "./compile.js";
import { errorOfStatus, invalid, StropError } from "./error.js";
import { systemImports } from "./system.js";

/** What a borrowed model needs. */
const ALIGNMENT = 16;
/** Beyond this, a size would be negative as the module's 32 bits. */
const LARGEST_BLOCK = 2 ** 31 - ALIGNMENT;

export function bytesOf(view: ArrayBufferView): Uint8Array {
  return new Uint8Array(view.buffer, view.byteOffset, view.byteLength);
}

/** A trap or an exhausted stack, after which the instance cannot be trusted, becomes "internal". */
export function asStropError(cause: unknown): StropError {
  if (cause instanceof StropError) return cause;
  // WebAssembly throws no such error once it runs, so an argument of the wrong kind is to blame.
  if (cause instanceof TypeError) return new StropError("invalid", cause.message, { cause });
  return new StropError("internal", `WebAssembly stopped: ${cause}`, { cause });
}

export class Instance {
  readonly c: CApi;
  /** Three places for a function to write a 32-bit result to. */
  readonly results: readonly [Pointer, Pointer, Pointer];
  #temporaries: Pointer[] = [];

  static async create(): Promise<Instance> {
    const module = await compiledModule();
    let c: CApi;
    const imports = systemImports(
      () => new DataView(c.memory.buffer),
      (line) => console.warn(line),
    );
    try {
      c = (await WebAssembly.instantiate(module, imports)).exports as unknown as CApi;
    } catch (cause) {
      if (!(cause instanceof RangeError)) throw cause;
      throw new StropError("out-of-memory", "out of memory for another model", { cause });
    }
    return new Instance(c);
  }

  private constructor(c: CApi) {
    this.c = c;
    c._initialize();
    const block = this.keep(new Uint32Array(3));
    this.results = [block, block + 4, block + 8];
  }

  check(status: number): void {
    if (status !== 0) throw errorOfStatus(status, this.text(this.c.strop_last_error()));
  }

  /** Calls a function that makes a handle, and returns that. */
  handle(make: (result: Pointer) => number): Pointer {
    this.check(make(this.results[0]));
    return this.result(0);
  }

  // Reading. A view lasts only until the next call, which may grow the memory.

  result(index: 0 | 1 | 2): number {
    return new DataView(this.c.memory.buffer).getInt32(this.results[index], true);
  }

  view(start: Pointer, size: number): Uint8Array<ArrayBuffer> {
    return new Uint8Array(this.c.memory.buffer, start, size);
  }

  text(start: Pointer): string {
    const rest = new Uint8Array(this.c.memory.buffer, start);
    return new TextDecoder().decode(rest.subarray(0, rest.indexOf(0)));
  }

  floats(start: Pointer, count: number): number[] {
    return [...new Float32Array(this.c.memory.buffer, start, count)];
  }

  integers(start: Pointer, count: number): number[] {
    return Array.from(new BigInt64Array(this.c.memory.buffer, start, count), Number);
  }

  /** The shape that a function has given through the first two results. */
  resultShape(): number[] {
    return this.integers(this.result(0), this.result(1));
  }

  // Writing.

  /** A copy that lasts as long as the instance. */
  keep(data: ArrayBufferView): Pointer {
    const size = Math.ceil(Math.max(data.byteLength, 1) / ALIGNMENT) * ALIGNMENT;
    const start = size <= LARGEST_BLOCK ? this.c.aligned_alloc(ALIGNMENT, size) : 0;
    if (start === 0) throw new StropError("out-of-memory", `out of memory for ${size} bytes`);
    // A buffer that has been transferred is empty, and cannot even be viewed.
    if (data.byteLength > 0) this.view(start, size).set(bytesOf(data));
    return start;
  }

  /** A copy that lasts until `freeTemporaries`. */
  lend(data: ArrayBufferView): Pointer {
    const start = this.keep(data);
    this.#temporaries.push(start);
    return start;
  }

  lendText(text: string): Pointer {
    return this.lend(new TextEncoder().encode(`${text}\0`));
  }

  /** `owner` says whose shape it is. */
  lendShape(shape: readonly number[], owner: string): Pointer {
    if (!Array.isArray(shape) || ![...shape].every(Number.isSafeInteger)) {
      throw invalid(`the shape of ${owner} must be an array of whole numbers`);
    }
    return this.lend(BigInt64Array.from(shape, BigInt));
  }

  freeTemporaries(): void {
    for (const block of this.#temporaries.splice(0)) this.c.free(block);
  }
}
