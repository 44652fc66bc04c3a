"""Every screen against its snapshot, on a small and a large terminal."""

import pytest

from isa_core.engine.activity import ACTIVITY, Activity
from isa_core.store.workspace import Workspace
from tests.app.conftest import PROPOSALS, RED
from tests.support import dialects
from tests.support.dialects import unpack
from tests.support.helpers import folder_of
from tests.support.staging import SIZE, scan

TRAINING = Activity("running", "Training", 50, 200, 25.0, "cpu", 2**30, 2**33, [3, 2, 1.5, 1, 0.8])


@pytest.fixture
def busy(odd):
    """One frame is reviewed, one is a draft, one file is refused, and an engine is training."""
    folder = folder_of(odd)
    drawn = {"b-tank_f000000.jpg": [PROPOSALS[0][0], (RED, 400, 10, 440, 40)]}
    unpack(dialects.labelme(drawn, SIZE, reviewed=True), folder / "left")
    unpack(dialects.labelme({"b-tank_f000030.jpg": []}, SIZE), folder / "left")
    unpack(dialects.coco({"b-tank_f000059.jpg": [("[red]", 1, 1, 9, 9)]}, SIZE), folder / "右/done")
    scan(odd)
    workspace = Workspace(odd.path)
    workspace.activity.write_bytes(ACTIVITY.dump_json(TRAINING))
    with workspace.engine_lock():
        yield odd


@pytest.mark.parametrize("size", [(80, 24), (160, 45)], ids=["small", "large"])
async def test_the_screens(busy, using, size):
    async with using(size=size) as user:

        async def step(name, *keys):
            await user.press(*keys)
            await user.matches(f"{name}-{size[0]}x{size[1]}")

        await step("sessions")
        await step("new-session", "n")
        await step("dashboard", "escape", "enter")
        await step("round", "2")
        await step("settle", "s")
        await step("footage", "escape", "3")
        await step("export", "e")
        await step("help", "escape", "question_mark")
        await step("palette", "escape", "ctrl+p", *"track")
