// Fetches and compiles strop.wasm, once for all models.
import { StropError } from "./error.js";

/** Node's, which spares bundlers an import of `node:fs`. */
declare const process: {
  getBuiltinModule(name: "fs/promises"): { readFile(url: URL): Promise<Uint8Array<ArrayBuffer>> };
};

let compiled: Promise<WebAssembly.Module> | undefined;

async function read(url: URL): Promise<BufferSource> {
  if (url.protocol === "file:") return process.getBuiltinModule("fs/promises").readFile(url);
  // Not compileStreaming, which needs the server to know the type application/wasm.
  const response = await fetch(url);
  if (!response.ok) throw new Error(`the server answered ${response.status}`);
  return response.arrayBuffer();
}

async function compile(): Promise<WebAssembly.Module> {
  const url = new URL("./strop.wasm", import.meta.url);
  try {
    return await WebAssembly.compile(await read(url));
  } catch (cause) {
    // The network may be back for the next model.
    compiled = undefined;
    throw new StropError("unsupported", `cannot start ${url}: ${cause}`, { cause });
  }
}

export function compiledModule(): Promise<WebAssembly.Module> {
  compiled ??= compile();
  return compiled;
}
