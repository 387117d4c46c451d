"""Runs the examples of a page in order, in the current folder. A block's language says what it is:

    python   code, which shares its names with the page's other Python blocks
    sh       `tilesim` commands, which must succeed
    text     paragraphs of what the last of those printed, each found by its first line
    bash, py commands and code that need something which the tests lack, such as a terminal or ttnn

A block of any language that begins with a comment such as `# job.yaml` is saved as that file.
"""

import io
import os
import re
import shlex
from contextlib import redirect_stdout
from pathlib import Path
from unittest.mock import patch

from tilesim.cli import main

_BLOCK = re.compile(
    r"^```(?P<language>\w+)\n(?P<body>(?:(?:#|//) (?P<file>\w+\.\w+)\n)?.*?)^```$", re.S | re.M
)
_SCRIPT = "example.py"


def has_examples(text):
    return any(block["language"] in ("python", "sh") for block in _BLOCK.finditer(text))


def with_current_output(text):
    code = [
        each["body"] for each in _BLOCK.finditer(text) if each["language"] == "python" and not each["file"]
    ]
    script = Path(_SCRIPT).resolve()
    script.write_text("".join(code), encoding="utf-8")  # errors and traces quote its lines
    names, lines_run, printed = {"__name__": "__main__"}, 0, io.StringIO()

    def run(block):
        nonlocal lines_run, printed
        language, body = block["language"], block["body"]
        if block["file"]:
            Path(block["file"]).write_text(body, encoding="utf-8")
        elif language == "python":
            with redirect_stdout(printed := io.StringIO()):
                exec(compile("\n" * lines_run + body, script, "exec"), names)
            lines_run += body.count("\n")
        elif language == "sh":
            with redirect_stdout(printed := io.StringIO()):
                for line in body.splitlines():
                    program, *arguments = shlex.split(line, comments=True)
                    assert program == "tilesim" and main(arguments) == 0, f"This failed: {line}"
        elif language == "text":
            output = printed.getvalue().replace(f"{script.parent}{os.sep}", "")
            return f"```text\n{_requoted(body, output)}\n```"
        else:
            assert language in ("bash", "py"), f"Nothing uses this block, since it names no file:\n{body}"
        return block[0]

    with patch.dict(os.environ, COLUMNS="100", NO_COLOR="1"):
        return _BLOCK.sub(run, text)


def _requoted(quotation, output):
    """The same parts of the new output. An empty quotation takes all of it."""
    lines = [line.rstrip() for line in output.splitlines()]
    paragraphs, end = [], 0
    for paragraph in filter(None, quotation.strip("\n").split("\n\n")):
        first, *others = paragraph.splitlines()
        starts = [n for n in range(end, len(lines)) if _words(lines[n]) == _words(first)]
        assert starts, f"No line of this output is like {first!r}:\n{output}"
        end = starts[0] + 1 + len(others)
        paragraphs.append("\n".join(lines[starts[0] : end]).rstrip())
    return "\n\n".join(paragraphs) or "\n".join(lines)


def _words(line):
    return re.findall(r"[A-Za-z]+", line)
