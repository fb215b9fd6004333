"""Serves a folder, and uses a page of it in headless Chromium as a person would."""

import base64
import json
import subprocess
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from typing import IO, Any

from tests.cli.browser import FLAGS
from tests.support.program import TIMEOUT_SECONDS

HOST = "127.0.0.1"


class PlainHandler(SimpleHTTPRequestHandler):
    """It sends no special header, and does not even know the type of WebAssembly."""

    extensions_map = {".wasm": "application/octet-stream"}  # noqa: RUF012

    def log_message(self, *_: object, **__: object) -> None:
        pass


class Page:
    """One tab, through the DevTools protocol."""

    def __init__(self, commands: IO[bytes], replies: IO[bytes]) -> None:
        self.commands, self.replies = commands, replies
        self.unread = b""
        self.session: dict[str, str] = {}
        # Uncaught exceptions, and what the browser itself complains of.
        self.problems: list[object] = []
        self.events: list[str] = []
        tab = self.call("Target.createTarget", url="about:blank")
        self.session = self.call("Target.attachToTarget", **tab, flatten=True)
        for domain in ["Log", "Page", "Runtime"]:
            self.call(f"{domain}.enable")

    def receive(self) -> dict[str, Any]:
        while b"\0" not in self.unread:
            more = self.replies.read(1 << 16)
            assert more, "Chromium has ended"
            self.unread += more
        text, _, self.unread = self.unread.partition(b"\0")
        message: dict[str, Any] = json.loads(text)
        self.events.append(message.get("method", ""))
        if self.events[-1] in ("Runtime.exceptionThrown", "Log.entryAdded"):
            self.problems.append(message["params"])
        return message

    def call(self, method: str, **params: object) -> Any:  # noqa: ANN401
        command = {"id": 1, "method": method, "params": params, **self.session}
        self.commands.write(json.dumps(command, default=str).encode() + b"\0")
        while "id" not in (reply := self.receive()):
            pass
        assert "error" not in reply, reply
        return reply["result"]

    def open(self, url: str) -> None:
        self.events.clear()
        self.call("Page.navigate", url=url)
        while "Page.loadEventFired" not in self.events:
            self.receive()

    def evaluate(self, expression: str) -> Any:  # noqa: ANN401
        reply = self.call("Runtime.evaluate", expression=expression, returnByValue=True)
        assert "exceptionDetails" not in reply, reply
        return reply["result"].get("value")

    def texts(self, selector: str) -> list[str]:
        elements = f"[...document.querySelectorAll({json.dumps(selector)})]"
        return list(self.evaluate(f"{elements}.map((element) => element.textContent)"))

    def wait_for(self, selector: str, text: str = "") -> list[str]:
        """Returns the texts of those elements, once one has that text, or any."""
        end = time.monotonic() + TIMEOUT_SECONDS
        while not any(each and text in each for each in self.texts(selector)):
            assert not self.problems
            assert time.monotonic() < end, self.texts("body")
            time.sleep(0.1)
        return self.texts(selector)

    def drop(self, *files: Path) -> None:
        data = {"items": [], "files": files, "dragOperationsMask": 1}
        for kind in ["dragEnter", "dragOver", "drop"]:
            self.call("Input.dispatchDragEvent", type=kind, x=20, y=20, data=data)

    def pick(self, selector: str, file: Path) -> None:
        root = self.call("DOM.getDocument")["root"]["nodeId"]
        picker = self.call("DOM.querySelector", nodeId=root, selector=selector)
        self.call("DOM.setFileInputFiles", files=[file], **picker)

    def screenshot(self, path: Path) -> None:
        path.write_bytes(base64.b64decode(self.call("Page.captureScreenshot")["data"]))


@contextmanager
def serve(folder: Path) -> Iterator[str]:
    """Gives the folder's URL."""
    with ThreadingHTTPServer((HOST, 0), partial(PlainHandler, directory=folder)) as server:
        threading.Thread(target=server.serve_forever).start()
        try:
            yield f"http://{HOST}:{server.server_port}"
        finally:
            server.shutdown()


@contextmanager
def start_chromium(profile: Path) -> Iterator[Page]:
    flags = [f"{flag}, EXCLUDE {HOST}" if "resolver" in flag else flag for flag in FLAGS]
    flags += ["--remote-debugging-pipe", f"--user-data-dir={profile}"]
    # It reads commands from descriptor 3, and replies on 4.
    command = ["sh", "-c", 'exec chromium "$@" 3<&0 4>&1 </dev/null >&2', "sh", *flags]
    pipe = subprocess.PIPE
    with subprocess.Popen(command, stdin=pipe, stdout=pipe, bufsize=0) as process:
        assert process.stdin and process.stdout
        # It ends when its commands do.
        yield Page(process.stdin, process.stdout)
