// What the C library in strop.wasm asks of an operating system: a clock, random numbers and standard
// error.
import type { Pointer } from "./c_api.js";

/** The error for a bad file descriptor. Libraries link code for files, but there are none. */
const NO_FILE = 8;

/** `memory` is asked at each call, since growing replaces its buffer. */
export function systemImports(
  memory: () => DataView,
  onLine: (line: string) => void,
): WebAssembly.Imports {
  const decoder = new TextDecoder();
  let unfinished = "";
  return {
    env: {
      emscripten_notify_memory_growth: () => {},
      // With this, abseil asks whether there are stack traces.
      emscripten_asm_const_int: () => 0,
    },
    wasi_snapshot_preview1: {
      fd_close: () => NO_FILE,
      fd_read: () => NO_FILE,
      fd_seek: () => NO_FILE,
      environ_get: () => 0,
      environ_sizes_get(count: Pointer, bytes: Pointer): number {
        for (const place of [count, bytes]) memory().setUint32(place, 0, true);
        return 0;
      },
      random_get(start: Pointer, size: number): number {
        crypto.getRandomValues(new Uint8Array(memory().buffer as ArrayBuffer, start, size));
        return 0;
      },
      clock_time_get(_clock: number, _precision: bigint, nanoseconds: Pointer): number {
        memory().setBigUint64(nanoseconds, BigInt(Math.round(performance.now() * 1e6)), true);
        return 0;
      },
      fd_write(_file: number, pieces: Pointer, count: number, written: Pointer): number {
        const view = memory();
        let total = 0;
        for (let at = pieces; at < pieces + 8 * count; at += 8) {
          const size = view.getUint32(at + 4, true);
          const bytes = new Uint8Array(view.buffer, view.getUint32(at, true), size);
          unfinished += decoder.decode(bytes, { stream: true });
          total += size;
        }
        view.setUint32(written, total, true);
        const lines = unfinished.split("\n");
        unfinished = lines.pop() ?? "";
        for (const line of lines) onLine(line);
        return 0;
      },
    },
  };
}
