"""The pages of the manual, and what each should say today."""

import contextlib
import shutil
from pathlib import Path

from tests.manual.examples import has_examples, with_current_output
from tests.manual.listings import with_current_listings

ROOT = Path(__file__).parents[2]
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").rglob("*.md"))]
# These quote benchmarks, which take too long to run here.
MEASURED = [ROOT / "docs" / "timing.md", ROOT / "docs" / "performance.md"]


def current_page(page, folder):
    """The page with fresh lists and output. Its examples run in `folder`, as if that were a checkout."""
    text = with_current_listings(page.read_text(encoding="utf-8"))
    if page in MEASURED or not has_examples(text):
        return text
    shutil.copy(ROOT / "workload.yaml", folder)
    shutil.copytree(ROOT / "docs" / "examples", Path(folder, "docs", "examples"))
    with contextlib.chdir(folder):
        return with_current_output(text)
