"""Times models in the npm package under Node, beside the program on SSE4 and one thread.

./dev cross wasm && python -m tests.benchmarks.web_speed MODEL...

It fails if the package has less than a third of the program's speed. The models' shapes are fixed.
"""

import argparse
import statistics
import sys
import tempfile
from pathlib import Path

from tests.ports.npm_package import ROOT, install, start_node
from tests.support.program import Strop

ROUNDS, RUNS = 5, 20
LEAST_SHARE = 1 / 3

TIME = """
const file = read(path);
const milliseconds = (action) => {
  const start = performance.now();
  action();
  return performance.now() - start;
};
const model = await load(file);
const inputs = model.inputs.map(({ type, shape }) => {
  const Typed = globalThis[`${type[0].toUpperCase()}${type.slice(1)}Array`];
  const length = shape.reduce((count, size) => count * size);
  return Typed.from({ length }, (_, i) => ((i * 7919) % 251) / (type === "float32" ? 251 : 1));
});
// The first half lets the engine optimize.
const times = Array.from({ length: 2 * runs }, () => milliseconds(() => model.run(inputs)));
model.release();
return times.slice(runs);
"""


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("models", nargs="+", type=Path)
    parser.add_argument("--program", type=Path, default=ROOT / "build/release/bin/strop")
    options = parser.parse_args()
    strop = Strop(options.program)
    flags = ["--max-isa=baseline", "--threads=1", f"--runs={RUNS}"]
    shares = []
    with tempfile.TemporaryDirectory() as app:
        install(Path(app))
        with start_node(Path(app)) as node:
            for model in options.models:
                # They take turns, so that a busy moment hits both.
                rounds = [
                    (
                        strop.json("bench", model, *flags)["median_ms"],
                        statistics.median(node.ask(TIME, path=model.resolve(), runs=RUNS)),
                    )
                    for _ in range(ROUNDS)
                ]
                native, web = map(min, zip(*rounds, strict=True))
                shares.append(native / web)
                print(f"{model}: SSE4 {native:.2f} ms, Node {web:.2f} ms, {shares[-1]:.0%} as fast")
    return 0 if min(shares) >= LEAST_SHARE else 1


if __name__ == "__main__":
    sys.exit(main())
