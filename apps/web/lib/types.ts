// The values that a model takes, gives and describes itself with.

/** The array that holds each type. `bool` is 0 or 1, and the 16-bit floats are their bits. */
export interface ArrayOfType {
  float32: Float32Array;
  float64: Float64Array;
  float16: Uint16Array;
  bfloat16: Uint16Array;
  int8: Int8Array;
  int16: Int16Array;
  int32: Int32Array;
  int64: BigInt64Array;
  uint8: Uint8Array;
  uint16: Uint16Array;
  uint32: Uint32Array;
  uint64: BigUint64Array;
  bool: Uint8Array;
}

export type DataType = keyof ArrayOfType;
export type TypedArray = ArrayOfType[DataType];

/** An output: dense, row-major and the caller's to keep. Testing `type` narrows `data`. */
export type Tensor = {
  [Type in DataType]: {
    readonly type: Type;
    readonly shape: readonly number[];
    readonly data: ArrayOfType[Type];
  };
}[DataType];

/** An input of any shape. An output is one too. */
export interface ShapedArray {
  readonly shape: readonly number[];
  readonly data: TypedArray;
}

/** Rows of pixels from the top, each grey, RGB or RGBA. An `ImageData` is one. */
export interface Picture {
  readonly width: number;
  readonly height: number;
  readonly data: Uint8Array | Uint8ClampedArray;
}

/** (pixel - mean) / deviation, with pixels from 0 to 255. There is one pair, or one per channel. */
export interface Normalization {
  readonly mean: readonly number[];
  readonly deviation: readonly number[];
}

/** A picture, which is resized, normalized and quantized to suit its input. */
export interface PictureInput {
  readonly picture: Picture;
  /** The default is "stretch". The other two keep proportions, and centre the picture. */
  readonly fit?: "stretch" | "crop" | "letterbox";
  /** The default is the model's own; failing that 0 to 1, or the bytes for an 8-bit input. */
  readonly normalization?: Normalization;
  /** Whether the model wants blue first. */
  readonly bgr?: boolean;
  /** For a dynamic input. The default is what the file suggests, or else the picture's size. */
  readonly shape?: readonly number[];
}

/** A bare array suits only an input whose shape the file fixes or suggests. */
export type Input = TypedArray | ShapedArray | PictureInput;

/** All of a call's inputs: in order, or by name or alias. */
export type Inputs = readonly Input[] | Readonly<Record<string, Input>>;

/** real = scale * (stored - zero point). */
export interface Quantization {
  readonly scales: readonly number[];
  readonly zeroPoints: readonly number[];
  /** Null if one pair serves the whole tensor. */
  readonly axis: number | null;
}

/** What the model declares about an input or output. */
export interface Port {
  readonly name: string;
  /** What a TFLite signature calls it. */
  readonly alias: string | null;
  readonly type: DataType;
  /** A dynamic dimension is its name, or null. Null if even the rank is unknown. */
  readonly shape: readonly (number | string | null)[] | null;
  readonly quantization: Quantization | null;
  readonly normalization: Normalization | null;
  /** The class names that the model carries. */
  readonly labels: readonly string[];
}

/** One way to call a model. */
export interface Signature {
  readonly name: string;
  readonly inputs: readonly Port[];
  readonly outputs: readonly Port[];
  /** Returns the outputs in order. After a failure the model works on, with its state as it was. */
  run(inputs: Inputs): Tensor[];
}

/** It is also its own first signature. */
export interface Model extends Signature {
  /** By name. All share the model's state. */
  readonly signatures: ReadonlyMap<string, Signature>;
  /** Free text from the file, by key. */
  readonly metadata: ReadonlyMap<string, string>;
  /** Puts recurrent state back to what it was after loading. */
  reset(): void;
  /** Hands all of the model's memory to the garbage collector. Its outputs stay valid. */
  release(): void;
}

export interface LoadOptions {
  /** Fixes the shapes of dynamic inputs, by name, so that more can be optimized. */
  readonly shapes?: Readonly<Record<string, readonly number[]>>;
  /** "f32" computes a bfloat16 model's products in float32, which is far quicker here. */
  readonly precision?: "auto" | "f32";
  /** The most bytes for tensors, besides the file. The default is all that there is. */
  readonly memoryLimit?: number;
  /** The most seconds for a run, which then fails after its current node. */
  readonly timeLimit?: number;
}
