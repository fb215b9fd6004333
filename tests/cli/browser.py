"""Opens a page in headless Chromium, and asks it questions."""

import html
import json
import re
import subprocess
from pathlib import Path
from typing import Any

from tests.support.program import TIMEOUT_SECONDS

# No name resolves, so a page that needed the network would show it.
FLAGS = [
    "--headless",
    "--no-sandbox",
    "--disable-gpu",
    "--disable-background-networking",
    "--disable-component-update",
    "--host-resolver-rules=MAP * ~NOTFOUND",
    "--window-size=1300,900",
]

WATCH = """<script>
const problems = [];
addEventListener("error", (event) => problems.push(event.message));
addEventListener("securitypolicyviolation", (event) => problems.push(event.blockedURI));
const all = (selector) => [...document.querySelectorAll(selector)];
const texts = (selector) => all(selector).map((element) => element.textContent);
const click = (element) => element.dispatchEvent(new Event("click"));
</script>"""


def ask(page: Path, script: str) -> Any:  # noqa: ANN401
    """Runs a function body once the page is built, and returns its result. Any error fails."""
    probe = f"""<script>
    let returned = null;
    try {{ returned = (() => {{ {script} }})(); }} catch (error) {{ problems.push(String(error)); }}
    document.body.textContent = JSON.stringify({{ returned, problems }});
    </script>"""
    copy = page.with_name("probed.html")
    text = page.read_text().replace("<body>", "<body>" + WATCH, 1)
    copy.write_text(text.replace("</body>", probe + "</body>", 1))
    command = ["chromium", *FLAGS, f"--user-data-dir={page.parent / 'browser'}", "--dump-dom"]
    done = subprocess.run(
        [*command, copy.as_uri()],
        capture_output=True,
        text=True,
        check=True,
        timeout=TIMEOUT_SECONDS,
    )
    body = re.search("<body>(.*)</body>", done.stdout, re.DOTALL)
    assert body, done.stderr
    result = json.loads(html.unescape(body[1]))
    assert result["problems"] == []
    return result["returned"]
