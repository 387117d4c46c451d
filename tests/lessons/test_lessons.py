"""Every lesson runs, with the mistakes and the exercise on its page, and its page is current."""

import pytest

from tests.lessons.pages import current_page, page_of, unchecked_blocks
from tests.lessons.running import SCRIPTS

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
