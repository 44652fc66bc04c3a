"""Changing one's mind in the app."""

from isa_core.store.workspace import Workspace
from tests.support.tank import LOWER, UPPER, answer, ask, edit_file, human_frames, ids


async def fill(user, entry, *texts):
    await user.press("o")
    await user.sees("Change the session")
    await user.press(*["down"] * entry, "enter")
    await user.sees("enter confirm")
    for field, text in zip(user.app.screen.query("Input"), texts, strict=False):
        field.value = text
    await user.press("enter")


async def test_tracks_are_split_merged_and_swapped(tank, using, started):
    async with using(tank) as user:
        await user.press("3")
        await user.sees("Frame 0 of 0-59")
        await user.press("g", *"30", "enter")
        await user.sees("Frame 30 of")
        await user.press("s")
        await user.sees("4 fish")
        await user.press("left", "up", "down")
        await user.until(lambda: user.app.screen.query_one("#boxes").highlighted is not None)
        while ids(tank, UPPER)[0][0] != user.app.screen.query_one("#footage")._track:
            await user.press("down")
        await user.press("m")
        await user.sees("Track 4, frames 30 to 59")
        await user.press("enter")
        await user.until(lambda: ids(tank, UPPER) == [(1, 0, 59)])
        await user.until(
            lambda: user.app.screen.query_one("#footage")._footage.version == tank.view.version()
        )
        await user.press("x")
        await user.sees("Track 2, frames 0 to 59")
        await user.press("enter")
        await user.until(lambda: ids(tank, LOWER) == [(2, 0, 28), (1, 29, 59)])
        await user.press("l")
        await user.sees("Undo 3: Swapped")
        await user.press("down", "enter")
        await user.until(lambda: ids(tank, LOWER) == [(2, 0, 59)])


async def test_a_suspect_frame_is_found_with_its_attributes_and_withdrawn(tank, using, started):
    ask(tank, 20)
    answer(tank, lambda _, box: box.update(attributes={"occluded": True, "[b]": "[red]"}))
    with Workspace(tank.path).writing() as tables:
        tables.forecasts.put_checks({(0, 20): (1, 2, 0)}, 1)
    async with using(tank) as user:
        await user.sees("1 suspect frame")
        await user.press("3", "j")
        await user.sees("Frame 20 of", "suspect: 2 objects with no box", "occluded", "[b]: [red]")
        await user.press("w")
        await user.until(lambda: not human_frames(tank))


async def test_the_session_is_changed_through_forms(tank, using, started, home):
    tank.export(path := home / "labels.json")
    edit_file(path, lambda frame, box: frame == 7 and box["bbox"][1] == UPPER and box.clear())
    async with using(tank) as user:
        await fill(user, 0, "labels.json")
        await user.sees("tank_f000007")
        await fill(user, 3, "fish", "crab")
        await user.sees("'crab' is not a class")
        await user.press("escape")
        await fill(user, 2, "crab", "yes")
        await user.until(lambda: "crab" in tank.classes() and not user.app.screen.is_modal)
        await fill(user, 7, "0,0 50,20")
        await user.until(lambda: tank.zones.list() and not user.app.screen.is_modal)
        await user.press("o", "end", "enter")
        await user.sees("No more frames are asked for")
        await user.press("enter")
        await user.until(lambda: len(tank.decide.standing()) == 4 and started)
