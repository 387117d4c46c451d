"""Works out what a lesson's page should quote. A comment in the page says what the block after it holds:

    <!-- code: reader writer -->     those functions or classes of the script
    <!-- lines: FIRST ... LAST -->   from the line that starts with FIRST to the next that starts with LAST
    <!-- file: NAME -->              a YAML or C++ file beside it
    <!-- output -->                  what the script prints; `output: -3:` slices its lines
    <!-- fails: CODE -->             the error that it ends in, which must have that code
    <!-- explain: WORD -->           what `tilesim explain` says of its trace, up to that word

A `diff` block is applied to the script for the `output` or `fails` that follows it.
"""

import ast
import re
import textwrap

from tests.lessons.running import edited, explained, run

_BLOCK = re.compile(
    r"^```diff\n(?P<diff>.*?)^```\n"
    r"|^(?P<comment><!-- (?P<kind>code|lines|file|output|fails|explain)(?:: (?P<argument>[^\n]*))? -->\n)"
    r"(?:```(?:python|yaml|cpp|text)\n.*?^```\n)?",
    re.DOTALL | re.MULTILINE,
)


def page_of(script):
    return script.with_suffix(".md")


def current_page(script):
    """The page's text, with every quotation taken afresh."""
    source = script.read_text(encoding="utf-8")
    diffs = []

    def requote(block):
        kind, argument = block["kind"], block["argument"]
        if not kind:
            diffs.append(block["diff"])
            return block[0]
        if kind == "code":
            language, text = "python", _definitions(source, argument.split())
        elif kind == "lines":
            language, text = "python", _lines(source, *argument.split(" ... "))
        elif kind == "file":
            language, text = argument.split(".")[-1], (script.parent / argument).read_text(encoding="utf-8")
        elif kind == "explain":
            language, text = "text", explained(script, source).partition(argument)[0]
        else:
            ending = run(script, edited(source, diffs.pop()) if diffs else source)
            language, text = "text", _shown(script, ending, kind, argument)
        return f"{block['comment']}```{language}\n{_trimmed(text)}\n```\n"

    page = _BLOCK.sub(requote, page_of(script).read_text(encoding="utf-8"))
    assert not diffs, f"{script.name}: a diff has no output after it:\n{diffs[0]}"
    return page


def unchecked_blocks(page):
    """The page's Python and output blocks that no comment keeps current."""
    return re.findall(r"^```(?:python|text)\n.*", _BLOCK.sub("", page), re.MULTILINE)


def _trimmed(text):
    return "\n".join(line.rstrip() for line in text.strip("\n").splitlines())


def _definitions(source, names):
    nodes = {node.name: node for node in ast.parse(source).body if hasattr(node, "name")}
    return "\n\n\n".join(ast.get_source_segment(source, nodes[name]) for name in names)


def _lines(source, first, last):
    lines = source.splitlines()
    starts = [n for n, line in enumerate(lines) if line.lstrip().startswith(first)]
    assert len(starts) == 1, f"{len(starts)} lines start with {first!r}"
    ends = [n for n, line in enumerate(lines) if n >= starts[0] and line.lstrip().startswith(last)]
    assert ends, f"no line after {first!r} starts with {last!r}"
    return textwrap.dedent("\n".join(lines[starts[0] : ends[0] + 1]))


def _shown(script, ending, kind, argument):
    expected = argument if kind == "fails" else None
    assert ending.code == expected, (
        f"{script.name} ended with {ending.code}, not {expected}:\n{ending.output}{ending.message}"
    )
    if kind == "fails":
        return ending.message
    start, stop = (int(bound) if bound else None for bound in (argument or ":").split(":"))
    return "\n".join(ending.output.splitlines()[start:stop])
