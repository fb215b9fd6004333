// Fills an input from a picture, through the C API's frames.
import type { Pointer } from "./c_api.js";
import { invalid } from "./error.js";
import { kindOf, type Slot, setShape, titleOf } from "./tensors.js";
import type { Picture, PictureInput, Port } from "./types.js";

/** In the order of `strop_fit`. */
const FITS = ["stretch", "crop", "letterbox"];
/** Each `strop_pixel_format`, by its bytes for a pixel. */
const FORMATS = new Map([
  [1, 4],
  [3, 0],
  [4, 2],
]);

function formatOf(picture: Picture, title: string): number {
  if (!["Uint8Array", "Uint8ClampedArray"].includes(kindOf(picture?.data))) {
    throw invalid(`the picture for ${title} must have width, height and data, as an ImageData has`);
  }
  const { width, height, data } = picture;
  const format = FORMATS.get(data.length / (width * height));
  if (!Number.isInteger(width) || !Number.isInteger(height) || format === undefined) {
    throw invalid(
      `the picture for ${title} has ${data.length} bytes, ` +
        `which is not 1, 3 or 4 for each of ${width} x ${height} pixels`,
    );
  }
  return format;
}

/** A dynamic batch is 1, and a dynamic height and width are the picture's. */
function shapeFor(port: Port, { width, height }: Picture): readonly number[] {
  const shape = [...(port.shape ?? [null])];
  if (shape.length === 4 && typeof shape[0] !== "number") shape[0] = 1;
  const [rows, columns, ...more] = [...shape.keys()].filter((i) => typeof shape[i] !== "number");
  if (rows === undefined) return shape as number[];
  if (columns !== rows + 1 || more.length > 0) {
    throw invalid(`${titleOf(port)} has dynamic dimensions, so give its shape with the picture`);
  }
  shape.splice(rows, 2, height, width);
  return shape as number[];
}

function describe({ wasm, port }: Slot, input: PictureInput, options: Pointer): void {
  const { fit = "stretch", bgr = false, normalization } = input;
  if (!FITS.includes(fit)) throw invalid(`the fit '${fit}' is not one of ${FITS.join(", ")}`);
  wasm.check(wasm.c.strop_frame_options_set_fit(options, FITS.indexOf(fit)));
  wasm.check(wasm.c.strop_frame_options_set_bgr(options, bgr ? 1 : 0));
  if (!normalization) return;
  const { mean, deviation } = normalization;
  if (!Array.isArray(mean) || !Array.isArray(deviation) || mean.length !== deviation.length) {
    throw invalid(`the mean and deviation for ${titleOf(port)} must be arrays of one length`);
  }
  const means = wasm.lend(Float32Array.from(mean));
  const deviations = wasm.lend(Float32Array.from(deviation));
  wasm.check(wasm.c.strop_frame_options_set_normalization(options, means, deviations, mean.length));
}

/** `suggested` is the shape that the model's file fixes or suggests, if any. */
export function setPicture(slot: Slot, input: PictureInput, suggested?: readonly number[]): void {
  const { wasm, session, index, port } = slot;
  const { c } = wasm;
  const format = formatOf(input.picture, titleOf(port));
  const { width, height, data } = input.picture;
  setShape(slot, input.shape ?? suggested ?? shapeFor(port, input.picture));
  const pixels = wasm.lend(data);
  const options = wasm.handle(c.strop_frame_options_create);
  try {
    describe(slot, input, options);
    wasm.check(
      c.strop_session_set_frame(session, index, pixels, width, height, 0, format, options, 0),
    );
  } finally {
    c.strop_frame_options_free(options);
  }
}
