"""Makes app.png for the README: the dashboard and the footage, at the end of the demo.

Textual's own SVG leaves seams between half blocks, so the cells are drawn here. It needs the font
DejaVu Sans Mono.
"""

import asyncio
import os
import subprocess
import sys
import tempfile
from pathlib import Path

from PIL import Image, ImageDraw, ImageFont
from textual.geometry import Region
from textual.pilot import Pilot

from isa_tui.app.app import IsaApp, SessionLaunch

COLUMNS, LINES, CELL_W, CELL_H, GAP = 100, 32, 9, 18, 12
# The part of a cell that each block fills, as left, top, right and bottom.
BLOCKS = {
    "▀": (0, 0, 1, 0.5),
    **{block: (0, 1 - n / 8, 1, 1) for n, block in enumerate("▁▂▃▄▅▆▇█", 1)},
    **{block: (0, 0, n / 8, 1) for n, block in enumerate("▏▎▍▌▋▊▉", 1)},
}


def draw_screen(app: IsaApp) -> Image.Image:
    fonts = [ImageFont.truetype(f"DejaVuSansMono{face}.ttf", 15) for face in ("", "-Bold")]
    image = Image.new("RGB", (COLUMNS * CELL_W, LINES * CELL_H))
    draw = ImageDraw.Draw(image)
    for y in range(LINES):
        for x in range(COLUMNS):
            widget, region = app.screen.get_widget_at(x, y)
            (cell,) = widget.render_lines(Region(x - region.x, y - region.y, 1, 1))
            style = next((segment.style for segment in cell if segment.text), None)
            colours = [
                tuple(colour.get_truecolor()) if colour else (0, 0, 0)
                for colour in ((style.color, style.bgcolor) if style else (None, None))
            ]
            fg, bg = colours[::-1] if style and style.reverse else colours
            for colour, part in ((bg, (0, 0, 1, 1)), (fg, BLOCKS.get(cell.text))):
                if part:
                    corner = (x + part[0]) * CELL_W, (y + part[1]) * CELL_H
                    opposite = (x + part[2]) * CELL_W, (y + part[3]) * CELL_H
                    draw.rectangle((*corner, *opposite), colour)
            if cell.text not in BLOCKS:
                draw.text(
                    (x * CELL_W, y * CELL_H), cell.text, fg, fonts[bool(style and style.bold)]
                )
    return image


async def screenshot(session: Path) -> Image.Image:
    app = IsaApp(SessionLaunch(session))
    sheet = Image.new("RGBA", (2 * COLUMNS * CELL_W + GAP, LINES * CELL_H))
    pilot: Pilot[None]
    async with app.run_test(size=(COLUMNS, LINES)) as pilot:
        for index, keys in enumerate((["1"], ["3", *["pagedown"] * 6, "right"])):
            await pilot.pause(2)
            await pilot.press(*keys)
            await pilot.pause(2)
            sheet.paste(draw_screen(app), (index * (COLUMNS * CELL_W + GAP), 0))
    return sheet


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        os.environ.update(XDG_CONFIG_HOME=scratch, COLORTERM="truecolor")
        demo = Path(scratch, "demo")
        subprocess.run([sys.executable, "-m", "isa_tui", "demo", "--plain", demo], check=True)
        session = (demo / "session").rename(demo / "aquarium")
        asyncio.run(screenshot(session)).save(Path(__file__).with_name("app.png"), optimize=True)
