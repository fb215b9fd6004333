// Turns a classifier's output into its best classes, by name.
import type { Port, Tensor } from "../lib/strop.js";

export interface Guess {
  readonly label: string;
  readonly score: number;
}

export function parseLabels(text: string): string[] {
  if (text.includes("\0")) throw new Error("labels must be UTF-8 text, and this file is not");
  if (text.trim() === "") throw new Error("the file holds no labels");
  return text.trimEnd().split(/\r\n|\r|\n/);
}

/** The real numbers of an output that is one list of scores. */
export function scoresOf({ type, shape, data }: Tensor, { name, quantization }: Port): number[] {
  if (shape.filter((size) => size !== 1).length > 1 || data.length === 0) {
    throw new Error(`output '${name}' is [${shape.join(", ")}], and not one list of scores`);
  }
  if (type === "float16" || type === "bfloat16") {
    throw new Error(`output '${name}' is ${type}, which this page does not read`);
  }
  const { scales = [1], zeroPoints = [0] } = quantization ?? {};
  return Array.from<number | bigint, number>(data, (stored, i) => {
    const pair = scales.length > 1 ? i : 0;
    return (scales[pair] ?? 1) * (Number(stored) - (zeroPoints[pair] ?? 0));
  });
}

/** One for each class, or none. Lists differ in whether they start with a background class. */
export function alignLabels(labels: readonly string[], classes: number): readonly string[] {
  if (labels.length === classes) return labels;
  if (labels.length === classes + 1) return labels.slice(1);
  return labels.length > 0 && labels.length === classes - 1 ? ["(background)", ...labels] : [];
}

export function bestClasses(scores: number[], labels: readonly string[], count: number): Guess[] {
  return scores
    .map((score, index) => ({ label: labels[index] ?? `class ${index}`, score }))
    .filter(({ score }) => !Number.isNaN(score))
    .sort((a, b) => b.score - a.score)
    .slice(0, count);
}
