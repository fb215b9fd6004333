"""Installs the npm package as an app would, and runs scripts on it in Node."""

import base64
import json
import os
import subprocess
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from tests.support.build_folder import output_of

ROOT = Path(__file__).resolve().parents[2]
DIST = ROOT / "build/wasm/dist"
TOOLS = ROOT / ".cache/web-tools"
WITH_TOOLS = {"PATH": f"{TOOLS / 'bin'}:{os.environ['PATH']}", "CONDA_PREFIX": str(TOOLS)}

# Answers each line, a function body and its arguments, with a line.
SERVER = """
import { readFileSync as read } from "node:fs";
import { createInterface } from "node:readline";
import { load, StropError } from "strop";

const failure = async (action) => {
  try {
    await action();
  } catch (error) {
    if (error instanceof StropError) return `${error.code}: ${error.message}`;
    throw error;
  }
  return "no failure";
};
const AsyncFunction = failure.constructor;
for await (const line of createInterface({ input: process.stdin })) {
  const { body, values } = JSON.parse(line);
  const scope = { load, read, failure, ...values };
  const answer = await AsyncFunction(...Object.keys(scope), body)(...Object.values(scope)).then(
    (returned) => ({ returned }),
    (error) => ({ thrown: error.stack, code: error.code }),
  );
  console.log(JSON.stringify(answer));
}
"""

RUN = """
const model = await load(read(path));
const arrays = inputs.map(({ array, shape, bytes }) => {
  const { buffer } = new Uint8Array(Buffer.from(bytes, "base64"));
  return { shape, data: new globalThis[array](buffer) };
});
const outputs = model.run(arrays);
model.release();
return outputs.map(({ type, shape, data }) => {
  return { type, shape, bytes: Buffer.from(data.buffer).toString("base64") };
});
"""
ARRAYS = {
    "bool": "Uint8Array",
    "float16": "Uint16Array",
    "int64": "BigInt64Array",
    "uint64": "BigUint64Array",
}


class ScriptError(Exception):
    def __init__(self, stack: str, code: str | None) -> None:
        super().__init__(stack)
        self.code = code


@dataclass(frozen=True)
class Node:
    process: "subprocess.Popen[str]"

    def ask(self, body: str, **values: object) -> Any:  # noqa: ANN401
        """Runs the body of an async function. It sees `load`, `read`, `failure` and the values."""
        assert self.process.stdin and self.process.stdout
        question = json.dumps({"body": body, "values": values}, default=str)
        print(question, file=self.process.stdin, flush=True)
        answer = json.loads(self.process.stdout.readline())
        if "thrown" in answer:
            raise ScriptError(answer["thrown"], answer.get("code"))
        return answer.get("returned")

    def run_model(
        self, path: Path, inputs: Iterable[NDArray[Any] | Path], *_flags: object
    ) -> list[NDArray[Any]]:
        """As Strop.run_model, whose flags mean nothing here."""
        given = [
            {
                "array": ARRAYS.get(x.dtype.name, f"{x.dtype.name.capitalize()}Array"),
                "shape": x.shape,
                "bytes": base64.b64encode(x.tobytes()).decode(),
            }
            for x in (np.load(x) if isinstance(x, Path) else x for x in inputs)
        ]
        return [
            np.frombuffer(base64.b64decode(y["bytes"]), y["type"]).reshape(y["shape"])
            for y in self.ask(RUN, path=path, inputs=given)
        ]


def install(app: Path) -> Path:
    """Packs the package, installs it into that folder, and returns the tarball."""
    assert DIST.is_dir(), f"{DIST} is missing: run ./dev cross wasm"
    (app / "package.json").write_text('{"type": "module"}')
    npm: list[object] = [
        TOOLS / "bin/npm",
        "--offline",
        "--no-audit",
        "--no-update-notifier",
        "--silent",
    ]
    npm.append(f"--cache={app / 'npm-cache'}")
    tarball = app / output_of(*npm, "pack", DIST, cwd=app, **WITH_TOOLS).strip()
    output_of(*npm, "install", tarball, cwd=app, **WITH_TOOLS)
    return tarball


@contextmanager
def start_node(app: Path) -> Iterator[Node]:
    command = [str(TOOLS / "bin/node"), "--expose-gc", "--input-type=module", "--eval", SERVER]
    pipe = subprocess.PIPE
    with subprocess.Popen(command, cwd=app, stdin=pipe, stdout=pipe, text=True) as process:
        try:
            yield Node(process)
        finally:
            process.kill()
