"""The manual's examples run, its links lead somewhere, and it leaves out no kernel call or error."""

import re
import runpy
from pathlib import Path

import pytest

import tilesim as ts
from tests.surface.codes import error_codes

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]


def examples_of(page):
    return re.findall(r"^```python\n(.*?)^```$", page.read_text(encoding="utf-8"), re.DOTALL | re.MULTILINE)


def name_of(page):
    return page.relative_to(ROOT).as_posix()


@pytest.mark.parametrize("page", [page for page in PAGES if examples_of(page)], ids=name_of)
def test_a_pages_examples_run_in_order(page, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    script = tmp_path / "example.py"
    script.write_text("\n".join(examples_of(page)), encoding="utf-8")
    runpy.run_path(str(script), run_name="__main__")


@pytest.mark.parametrize("page", PAGES + sorted((ROOT / "lessons").glob("*.md")), ids=name_of)
def test_links_lead_to_files(page):
    prose = re.sub(r"```.*?```|`[^`]*`", "", page.read_text(encoding="utf-8"), flags=re.DOTALL)
    targets = [target for target in re.findall(r"\]\(([^)#]+)", prose) if "://" not in target]
    assert [target for target in targets if not (page.parent / target).exists()] == []


def test_every_kernel_call_is_in_the_manual():
    documented = set(re.findall(r"k\.(\w+)", (ROOT / "docs" / "kernel-api.md").read_text(encoding="utf-8")))
    calls = {name for name in dir(ts.Dataflow) + dir(ts.Compute) if not name.startswith("_")}
    assert calls | {"group", "core"} == documented


def test_every_error_code_is_in_the_manual():
    first_cells = re.findall(r"^\| (`[^|]*)", (ROOT / "docs" / "errors.md").read_text(encoding="utf-8"), re.M)
    assert set(re.findall(r"\w+", " ".join(first_cells))) == error_codes()
