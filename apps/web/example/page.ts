// Takes a model, a picture and labels, and shows the best classes and the time. Text from those
// files reaches the page only as textContent.
import { load, type Model, type Normalization, type PictureInput } from "../lib/strop.js";
import { alignLabels, bestClasses, type Guess, parseLabels, scoresOf } from "./classes.js";

const NORMALIZATIONS: Record<string, Normalization> = {
  signed: { mean: [127.5], deviation: [127.5] },
  imagenet: { mean: [123.675, 116.28, 103.53], deviation: [58.395, 57.12, 57.375] },
};
const SHOWN_CLASSES = 5;
// The first runs are slow: Strop packs the weights, and the browser optimizes the hot code.
const MOST_RUNS = 10;
const MOST_MILLISECONDS = 1000;

const ROLES = ["model", "picture", "labels"] as const;
type Role = (typeof ROLES)[number];

let model: Model | undefined;
let picture: ImageData | undefined;
let labels: readonly string[] | undefined;
/** Why the latest file of a role could not be used. */
const problems = new Map<Role, string>();
/** Files are taken one after another, so that a slow one cannot replace a later one. */
let queue = Promise.resolve();

function element<T extends HTMLElement>(id: string): T {
  return document.getElementById(id) as T;
}

function messageOf(error: unknown): string {
  return error instanceof Error ? error.message : String(error);
}

const readers: Record<Role, (file: File) => Promise<void>> = {
  async model(file) {
    model?.release();
    model = undefined;
    model = await load(await file.arrayBuffer());
  },
  async picture(file) {
    const canvas = element<HTMLCanvasElement>("picture");
    picture = undefined;
    canvas.hidden = true;
    const bitmap = await createImageBitmap(file);
    canvas.width = bitmap.width;
    canvas.height = bitmap.height;
    const context = canvas.getContext("2d", {
      willReadFrequently: true,
    }) as CanvasRenderingContext2D;
    context.drawImage(bitmap, 0, 0);
    bitmap.close();
    picture = context.getImageData(0, 0, canvas.width, canvas.height);
    canvas.hidden = false;
  },
  async labels(file) {
    labels = undefined;
    labels = parseLabels(await file.text());
  },
};

function roleOf({ type }: File): Role {
  return type.startsWith("image/") ? "picture" : type.startsWith("text/") ? "labels" : "model";
}

function rowOf({ label, score }: Guess, best: number): HTMLElement {
  const row = document.createElement("li");
  for (const text of [label, score.toPrecision(3)]) {
    row.appendChild(document.createElement("span")).textContent = text;
  }
  const bar = row.appendChild(document.createElement("progress"));
  bar.value = best > 0 && Number.isFinite(score / best) ? score / best : 0;
  return row;
}

/** Returns the time of each of some runs, and the first one's outputs. */
function timeRuns(classifier: Model, input: PictureInput) {
  const times: number[] = [];
  const timedRun = () => {
    classifier.reset();
    const start = performance.now();
    const outputs = classifier.run([input]);
    times.push(performance.now() - start);
    return outputs;
  };
  const outputs = timedRun();
  const end = performance.now() + MOST_MILLISECONDS;
  while (times.length < MOST_RUNS && performance.now() < end) timedRun();
  return { times, outputs };
}

function classify(classifier: Model, image: ImageData): void {
  const normalization = NORMALIZATIONS[element<HTMLSelectElement>("normalization").value];
  const { times, outputs } = timeRuns(classifier, { picture: image, normalization });
  const [first, best] = [times[0] ?? 0, Math.min(...times)].map((time) => time.toFixed(1));
  element("time").textContent = `${best} ms at best, and ${first} ms for the first run`;

  const [output, port] = [outputs[0], classifier.outputs[0]];
  if (!output || !port) throw new Error("the model has no outputs");
  const scores = scoresOf(output, port);
  const given = labels ?? port.labels;
  const names = alignLabels(given, scores.length);
  if (given.length > 0 && given.length !== scores.length) {
    const outcome = names.length > 0 ? "the odd one is taken for a background" : "none is used";
    const counts = `There are ${given.length} labels for ${scores.length} classes`;
    element("note").textContent = `${counts}, so ${outcome}.`;
  }
  const guesses = bestClasses(scores, names, SHOWN_CLASSES);
  element("classes").append(...guesses.map((guess) => rowOf(guess, guesses[0]?.score ?? 0)));
}

async function take(files: readonly (readonly [Role, File])[]): Promise<void> {
  for (const id of ["classes", "time", "note", "error"]) element(id).replaceChildren();
  for (const [role, file] of files) {
    element(`${role}-name`).textContent = file.name;
    problems.delete(role);
    try {
      await readers[role](file);
    } catch (error) {
      problems.set(role, `${file.name}: ${messageOf(error)}`);
    }
  }
  const errors = [...problems.values()];
  try {
    if (model && picture) classify(model, picture);
  } catch (error) {
    errors.push(`${element("model-name").textContent}: ${messageOf(error)}`);
  }
  element("error").textContent = errors.join("\n");
}

function enqueue(files: readonly (readonly [Role, File])[]): void {
  queue = queue.then(() => take(files));
}

for (const role of ROLES) {
  const picker = element<HTMLInputElement>(`${role}-file`);
  picker.addEventListener("change", () => {
    enqueue([...(picker.files ?? [])].map((file) => [role, file]));
    // So that picking the same file again counts as a change.
    picker.value = "";
  });
}
element("normalization").addEventListener("change", () => enqueue([]));
addEventListener("dragover", (event) => event.preventDefault());
addEventListener("drop", (event) => {
  event.preventDefault();
  enqueue([...(event.dataTransfer?.files ?? [])].map((file) => [roleOf(file), file]));
});
