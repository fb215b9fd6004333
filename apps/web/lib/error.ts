/** By the C API's `strop_status`. */
const CODES = {
  1: "invalid",
  2: "unsupported",
  5: "out-of-memory",
  7: "internal",
  8: "time-limit",
} as const;

export type ErrorCode = (typeof CODES)[keyof typeof CODES];

/** What every function throws. The message names the input or node, and the cause. */
export class StropError extends Error {
  override readonly name = "StropError";
  readonly code: ErrorCode;

  constructor(code: ErrorCode, message: string, options?: ErrorOptions) {
    super(message, options);
    this.code = code;
  }
}

/** The other statuses are about files and cancelling, which the package lacks. */
export function errorOfStatus(status: number, message: string): StropError {
  return new StropError(CODES[status as keyof typeof CODES] ?? "internal", message);
}

export function invalid(message: string): StropError {
  return new StropError("invalid", message);
}
