import asyncio
import os
import re
import shutil
import time
from contextlib import asynccontextmanager
from pathlib import Path

import pytest
from textual._context import visible_screen_stack

from isa_core.api.background import EngineControl
from isa_tui.app.app import IsaApp, SessionLaunch
from tests.support.staging import FISH, TURTLE, stage

RED, WALKER = "[red]x", "行人"
PROPOSALS = {
    0: [(RED, *FISH[1:]), (WALKER, *TURTLE[1:])],
    30: [(RED, *FISH[1:]), (WALKER, *TURTLE[1:])],
    59: [(RED, *FISH[1:])],
}


class User:
    """Presses keys, and reads the screen as text."""

    def __init__(self, pilot):
        self.pilot, self.app, self.press = pilot, pilot.app, pilot.press

    def lines(self):
        """Textual has no public way to the cells of a whole screen. A dialog that is rendered
        without the stack of screens behind it caches a blank background."""
        visible_screen_stack.set(list(self.app._background_screens))
        return self.app.screen._compositor.render_strips()

    def screen(self):
        return "\n".join(strip.text.rstrip() for strip in self.lines()) + "\n"

    async def until(self, condition):
        deadline = time.monotonic() + 90
        while not condition():
            assert time.monotonic() < deadline, self.screen()
            await asyncio.sleep(0.1)

    async def sees(self, *words):
        await self.until(lambda: all(map(self.screen().__contains__, words)))

    async def matches(self, name):
        """The screen's text against its snapshot. ISA_UPDATE_SNAPSHOTS=1 writes them anew."""
        path = Path(__file__).parent / "snapshots" / f"{name}.txt"

        def steady():
            return re.sub(r"\d\d-\d\d \d\d:\d\d:\d\d", "MM-DD hh:mm:ss", self.screen())

        if os.environ.get("ISA_UPDATE_SNAPSHOTS"):
            await asyncio.sleep(1.5)
            path.write_text(steady(), encoding="utf-8")
        expected, deadline = path.read_text(encoding="utf-8"), time.monotonic() + 20
        while steady() != expected and time.monotonic() < deadline:
            await asyncio.sleep(0.1)
        assert steady() == expected


@pytest.fixture
def home(tmp_path, monkeypatch):
    """Paths are shown from the home folder, so they are the same in every run."""
    (work := tmp_path / "work").mkdir()
    monkeypatch.setenv("HOME", str(tmp_path))
    monkeypatch.delenv("NO_COLOR", raising=False)
    monkeypatch.chdir(work)
    return work


@pytest.fixture
def odd(home, footage):
    """Waits in round 1, with names that look like markup or are two cells wide."""
    clip = Path(shutil.copy(footage / "tank.mp4", home / "[b]tank.mp4"))
    return stage(home / "[i]街", clip, PROPOSALS, (RED, WALKER), annotators=["left", "右"])


@pytest.fixture
def started(monkeypatch):
    """The sessions whose engine the app has started. No process is made."""
    monkeypatch.setattr(EngineControl, "start", lambda self, module=(): calls.append(self))
    return (calls := [])


@pytest.fixture
def using(home):
    @asynccontextmanager
    async def use(session=None, size=(80, 24)):
        app = IsaApp(SessionLaunch(session.path) if session else None)
        async with app.run_test(size=size, notifications=True) as pilot:
            yield User(pilot)

    return use
