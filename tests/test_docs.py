"""The manual's examples run, its links lead somewhere, and it leaves out no kernel call or error."""

import re

import pytest

import tilesim as ts
from tests.manual.pages import PAGES, ROOT, current_page
from tests.surface.codes import error_codes

REFERENCE = ROOT / "docs" / "reference"


def name_of(page):
    return page.relative_to(ROOT).as_posix()


def without_blocks(page):
    return re.sub(r"```.*?```", "", page.read_text(encoding="utf-8"), flags=re.DOTALL)


def anchors_of(page):
    headings = re.findall(r"^#+ (.*)", without_blocks(page), re.MULTILINE)
    return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}


def leads_somewhere(page, link):
    file, _, anchor = link.partition("#")
    target = page.parent / file if file else page
    return target.exists() and (not anchor or anchor in anchors_of(target))


@pytest.mark.parametrize("page", PAGES, ids=name_of)
def test_a_pages_examples_run_and_its_lists_and_output_are_current(page, tmp_path, monkeypatch):
    text = page.read_text(encoding="utf-8")
    if "```cpp" in text:
        pytest.importorskip("ziglang")
        monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path.parent / "cache"))
    assert text == current_page(page, tmp_path), f"Run: python -m tests.manual {name_of(page)}"


@pytest.mark.parametrize(
    "page", [*PAGES, ROOT / "CHANGELOG.md", *sorted((ROOT / "lessons").glob("*.md"))], ids=name_of
)
def test_links_lead_to_files_and_headings(page):
    links = re.findall(r"\]\(([^)]+)\)", re.sub(r"`[^`]*`", "", without_blocks(page)))
    assert [link for link in links if "://" not in link and not leads_somewhere(page, link)] == []


@pytest.mark.parametrize(
    "stale",
    [
        "<!-- generated: input_limits -->\n- `cores`: 4 cores.\n<!-- end -->\n",
        "```python\nprint('time', 2)\n```\n\n```text\ntime 1\n```\n",
    ],
    ids=["list", "output"],
)
def test_a_stale_page_is_noticed(stale, tmp_path):
    page = tmp_path / "page.md"
    page.write_text(stale)
    assert current_page(page, tmp_path) != stale


def test_every_kernel_call_is_in_the_manual():
    documented = set(re.findall(r"\bk\.(\w+)", (REFERENCE / "kernel-api.md").read_text(encoding="utf-8")))
    calls = {name for name in dir(ts.Dataflow) + dir(ts.Compute) if not name.startswith("_")}
    assert calls | {"group", "core"} == documented


def test_every_error_code_is_in_the_manual():
    heads = re.findall(r"^- (`[^:]*):", (REFERENCE / "errors.md").read_text(encoding="utf-8"), re.MULTILINE)
    assert set(re.findall(r"`(\w+)`", " ".join(heads))) == error_codes()
