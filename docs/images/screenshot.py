"""Regenerates viewer.png: `python docs/images/screenshot.py`. It needs matplotlib, for Pillow and a font.

It records a real run, presses keys in the real viewer, and paints the characters that are on its screen.
"""

import asyncio
import os
import tempfile
from collections.abc import Iterable
from pathlib import Path

import matplotlib
from PIL import Image, ImageDraw, ImageFont
from rich.segment import Segment
from rich.style import Style

from tilesim.cli import main
from tilesim.trace.reading import open_trace
from tilesim.tui.app import Viewer
from tilesim.tui.palette import BACKGROUND, TEXT

WORKLOAD = "device: wormhole\nworkload: matmul\nparams: {m: 1024, k: 1024, n: 1024}\n"
COLUMNS, ROWS = 156, 44
KEYS = ["g", *"30000", "enter", *"jj"]

FONT_SIZE, CELL_WIDTH, CELL_HEIGHT, MARGIN = 20, 12, 24, 12
FONTS = Path(matplotlib.get_data_path(), "fonts", "ttf")
BARS = "▁▂▃▄▅▆▇█"  # terminals draw these themselves, so that neighbours meet


def paint(lines: list[Iterable[Segment]], columns: int) -> Image.Image:
    fonts = [ImageFont.truetype(FONTS / f"DejaVuSansMono{face}.ttf", FONT_SIZE) for face in ("", "-Bold")]
    size = columns * CELL_WIDTH + 2 * MARGIN, len(lines) * CELL_HEIGHT + 2 * MARGIN
    image = Image.new("RGB", size, BACKGROUND)
    canvas = ImageDraw.Draw(image)
    for row, line in enumerate(lines):
        cells = [(glyph, segment.style or Style()) for segment in line for glyph in segment.text]
        for column, (glyph, style) in enumerate(cells):
            ink = style.color.get_truecolor().hex if style.color and not style.color.is_default else TEXT
            paper = style.bgcolor.get_truecolor(foreground=False).hex if style.bgcolor else BACKGROUND
            ink, paper = (paper, ink) if style.reverse else (ink, paper)
            left, top = MARGIN + column * CELL_WIDTH, MARGIN + row * CELL_HEIGHT
            right, bottom = left + CELL_WIDTH - 1, top + CELL_HEIGHT - 1
            canvas.rectangle((left, top, right, bottom), paper)
            if glyph in BARS:
                height = CELL_HEIGHT * (BARS.index(glyph) + 1) // len(BARS)
                canvas.rectangle((left, bottom + 1 - height, right, bottom), ink)
            else:
                canvas.text((left, top), glyph, ink, fonts[bool(style.bold)])
    return image


async def photograph(trace: Path) -> Image.Image:
    viewer = Viewer(open_trace(trace))
    async with viewer.run_test(size=(COLUMNS, ROWS)) as pilot:
        await pilot.press(*KEYS)
        await pilot.pause()
        return paint(list(viewer.screen._compositor.render_strips()), COLUMNS)


if __name__ == "__main__":
    os.environ.pop("NO_COLOR", None)
    with tempfile.TemporaryDirectory() as folder:
        workload, trace = Path(folder, "matmul.yaml"), Path(folder, "matmul.trace")
        workload.write_text(WORKLOAD)
        if main(["run", str(workload), "--trace", str(trace)]):
            raise SystemExit("The run failed.")
        picture = asyncio.run(photograph(trace))
    picture.quantize(256, Image.Quantize.FASTOCTREE).save(
        Path(__file__).with_name("viewer.png"), optimize=True
    )
