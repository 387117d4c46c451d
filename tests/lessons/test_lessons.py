"""Every lesson runs, with the mistakes and the exercise on its page, and its page is current."""

import json
import os
import re
import subprocess
import sys
from itertools import pairwise

import pytest

import tilesim as ts
from tests.lessons.pages import current_page, page_of, unchecked_blocks
from tests.lessons.running import LESSONS, SCRIPTS
from tilesim import cli, expr, sparse

each_lesson = pytest.mark.parametrize("script", SCRIPTS, ids=lambda script: script.stem)


@each_lesson
def test_a_lesson_runs_and_its_page_is_current(script):
    page = page_of(script).read_text(encoding="utf-8")
    assert page == current_page(script), "run `python -m tests.lessons.refresh`, and read what changed"


@each_lesson
def test_a_page_has_every_part_and_quotes_nothing_unchecked(script):
    page = page_of(script).read_text(encoding="utf-8")
    parts = ["## The general form", "<!-- output -->", "## Common mistakes", "## Exercise", script.name]
    assert [part for part in parts if part not in page] == []
    assert unchecked_blocks(page) == []


def test_the_index_lists_every_lesson_and_each_leads_to_the_next():
    pages = [page_of(script) for script in SCRIPTS]
    index = (LESSONS / "README.md").read_text(encoding="utf-8")
    assert re.findall(r"\((\d\d_\w+\.md)\)", index) == [page.name for page in pages]
    for page, following in pairwise(pages):
        assert page.read_text(encoding="utf-8").endswith(f"({following.name})\n")


@each_lesson
def test_a_lesson_uses_only_public_names(script):
    source = script.read_text(encoding="utf-8")
    for alias, module in {"ts": ts, "sparse": sparse, "expr": expr}.items():
        assert set(re.findall(rf"(?<![\w.]){alias}\.(\w+)", source)) <= set(module.__all__)
    assert set(re.findall(r"from (tilesim\S*) import", source)) <= {"tilesim", "tilesim.kernels"}
    assert not re.search(r"\._[a-z]", source)
    assert "trace_file()" in source


def test_a_lesson_runs_from_another_folder_and_opens_the_viewer(tmp_path):
    ended = subprocess.run(
        [sys.executable, SCRIPTS[0], "--view", "--trace", "kept.trace"],
        cwd=tmp_path,
        env=os.environ | {"PYTHONPATH": str(LESSONS.parent)},
        capture_output=True,
        text=True,
        check=True,
    )
    assert ended.stdout in page_of(SCRIPTS[0]).read_text(encoding="utf-8")
    assert "The viewer needs a terminal" in ended.stderr  # which it says only of a trace that it has read
    assert (tmp_path / "kept.trace").exists()


def test_the_last_lessons_sweep_verifies_every_point(tmp_path, capsys):
    options = ["--workers", "1", "--json", "--results", str(tmp_path / "results.jsonl")]
    assert cli.main(["sweep", str(LESSONS / "21_sweep.yaml"), *options]) == 0
    assert [row["verified"] for row in json.loads(capsys.readouterr().out)["rows"]] == [True] * 8
