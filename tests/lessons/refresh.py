"""`python -m tests.lessons.refresh [NUMBER ...]` takes the code and output in the pages afresh."""

import sys

from tests.lessons.pages import current_page, page_of
from tests.lessons.running import SCRIPTS


def refresh(numbers):
    status = 0
    for script in SCRIPTS:
        if numbers and int(script.name[:2]) not in numbers:
            continue
        page = page_of(script)
        try:
            text = current_page(script)
        except AssertionError as error:
            print(f"FAILED {page.name}: {error}")
            status = 1
            continue
        if text != page.read_text(encoding="utf-8"):
            page.write_text(text, encoding="utf-8")
            print(f"refreshed {page.name}")
    return status


if __name__ == "__main__":
    sys.exit(refresh([int(number) for number in sys.argv[1:]]))
