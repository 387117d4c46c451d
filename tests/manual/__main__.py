"""Rewrites the generated lists and the quoted output of the manual: `python -m tests.manual [PAGE ...]`."""

import sys
import tempfile
from pathlib import Path

from tests.manual.pages import PAGES, current_page

if __name__ == "__main__":
    for page in [Path(name).resolve() for name in sys.argv[1:]] or PAGES:
        with tempfile.TemporaryDirectory() as folder:
            page.write_text(current_page(page, folder), encoding="utf-8")
