"""Run the ``python`` blocks of README.md and docs/*.md, or of the pages named.

Each page runs from top to bottom in a new process and an empty directory. With ``--update``, a
``text`` block that directly follows a ``python`` block is replaced by what that block printed.
"""

import argparse
import os
import re
import subprocess
import sys
import tempfile
import time
from pathlib import Path

ROOT = Path(__file__).resolve().parents[1]
BLOCK = re.compile(
    r"^(?P<indent> *)```python\n(?P<code>.*?)^(?P=indent)```"
    r"(?:\n\n```text\n(?P<output>.*?)^```)?",
    re.MULTILINE | re.DOTALL,
)
SEPARATOR = "\f"  # Printed after each block, to split the page's stdout.
# Compiled under the page's name, so that a traceback shows the page's own lines.
RUNNER = "import sys; exec(compile(sys.stdin.read(), sys.argv[1], 'exec'))"


def extract_code(text: str) -> str:
    """The code of a page, with each line at its number on the page."""
    code = ""
    for block in BLOCK.finditer(text):
        code += "\n" * (text.count("\n", 0, block.start("code")) - code.count("\n"))
        code += re.sub(f"(?m)^{block['indent']}", "", block["code"])
        code += f"print(end={SEPARATOR!r})"
    return code


def replace_outputs(text: str, stdout: str) -> str:
    """The page with each output block set to its part of ``stdout``."""
    pairs = zip(BLOCK.finditer(text), stdout.split(SEPARATOR), strict=False)
    for block, output in reversed(list(pairs)):
        if block["output"] is not None:
            output = re.sub(r"(?m) +$", "", output)
            text = text[: block.start("output")] + output + text[block.end("output") :]
    return text


def run_page(page: Path, should_update: bool) -> bool:
    """Run the code of ``page``, and return whether it ended with no error or warning."""
    text, start = page.read_text("utf-8"), time.perf_counter()
    if not (code := extract_code(text)):
        return True
    options = ["-X", "utf8", "-W", "error::UserWarning"]
    with tempfile.TemporaryDirectory() as working_directory:
        run = subprocess.run(
            [sys.executable, *options, "-c", RUNNER, page.resolve()],
            input=code,
            cwd=working_directory,
            env=os.environ | {"MPLBACKEND": "agg"},
            capture_output=True,
            encoding="utf-8",
        )
    status = f"FAILED\n{run.stdout}{run.stderr}" if run.returncode else "ok"
    print(f"{page.name:<20} {time.perf_counter() - start:4.0f} s  {status}", flush=True)
    if should_update and not run.returncode:
        page.write_text(replace_outputs(text, run.stdout), "utf-8")
    return not run.returncode


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("pages", nargs="*", type=Path)
    parser.add_argument("--update", action="store_true", help="rewrite the output blocks")
    args = parser.parse_args()
    pages = args.pages or [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]
    failures = [page for page in pages if not run_page(page, args.update)]
    sys.exit(bool(failures))
