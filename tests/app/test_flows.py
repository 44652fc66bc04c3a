"""What a user does in the app, key by key."""

import json
import shutil

import pytest

from isa_core import Boxes, Session
from isa_core.engine.activity import ACTIVITY, Activity
from isa_core.store.workspace import Workspace
from isa_tui import preferences
from isa_tui.app.session.frame_view import FrameView
from isa_tui.app.session.rendering import colour_of
from tests.app.conftest import PROPOSALS, RED, WALKER
from tests.support import dialects
from tests.support.dialects import unpack
from tests.support.helpers import engines_of, folder_of
from tests.support.staging import FISH, SIZE, named, reviewed, scan, set_labels, stage

NEW = (RED, 400, 10, 440, 40)


def frames(**boxes):
    return {f"b-tank_f{int(name[1:]):06d}.jpg": own for name, own in boxes.items()}


def colours(user):
    styles = (segment.style for strip in user.lines() for segment in strip if segment.style)
    return {tuple(c.triplet) for s in styles for c in (s.color, s.bgcolor) if c and c.triplet}


async def test_the_new_session_form_checks_its_fields(home, using, footage, tiny_model):
    shutil.copy(footage / "tank.mp4", home / "[b]行人.mp4")
    async with using() as user:
        await user.sees("No session under ~/work")
        await user.press("n")
        await user.sees("[b]行人.mp4")
        await user.press("tab", "down", "enter")
        await user.sees("✔ 1 video", "[b]行人-isa")
        form = user.app.screen
        form.query_one("#model").value = str(tiny_model)
        form.query_one("#classes").value = "cars, [red]x"
        await user.sees("✔ cars (known)", "+ [red]x (to be learnt)")
        await user.press("tab", "tab", "x")
        await user.sees("nor an F1")
        await user.press("backspace", "tab", "x")
        await user.sees("neither a share")
        await user.press(*["tab"] * 8, "enter")
        await user.sees("Invalid value for '--budget'")
    assert not (home / "[b]行人-isa").exists()


@pytest.mark.slow
async def test_the_form_creates_a_session_and_starts_its_engine(home, using, footage, tiny_model):
    shutil.copy(footage / "tank.mp4", home / "[b]行人.mp4")
    async with using() as user:
        await user.press("n")
        await user.sees("[b]行人.mp4")
        form = user.app.screen
        values = {"source": "[b]行人.mp4", "classes": "cars, [red]x", "budget": "3"}
        for name, value in (values | {"model": str(tiny_model), "device": "cuda:99"}).items():
            form.query_one(f"#{name}").value = value
        await user.sees("[b]行人-isa")
        form.query_one("Button").press()
        await user.sees("no device 'cuda:99'")
        form.query_one("#device").value = "cpu"
        await user.until(lambda: not form.query_one("Button").disabled)
        form.query_one("Button").press()
        await user.sees("1 Dashboard", "0 of 3 frames reviewed")
        session = Session(home / "[b]行人-isa")
        try:
            assert session.status().classes == ["cars", RED]
            await user.sees(" in ~/work/[b]行人-isa/exchange/round-001")
        finally:
            session.engine.stop()


@pytest.mark.slow
async def test_pausing_resuming_and_an_engine_that_dies(odd, using):
    try:
        async with using() as user:
            await user.sees("■ paused")
            await user.press("p")
            await user.sees("◆ waiting")
            await user.press("enter")
            await user.sees("Watching the exchange folder")
            await user.press("p")
            await user.sees("Press p to resume")
            await user.press("p")
            await user.sees("Watching the exchange folder")
            await user.until(lambda: len(engines_of(odd)) == 1)  # the paused one has ended
            engines_of(odd)[0].kill()
            await user.sees("The engine failed", "was killed")
            await user.press("enter")
            await user.sees("Watching the exchange folder")
        assert odd.engine.activity().state == "running"
    finally:
        odd.engine.stop()


async def test_a_session_that_was_opened_is_listed_from_anywhere(odd, using, tmp_path, monkeypatch):
    async with using(odd) as user:
        await user.sees("[i]街")
        await user.press("t", "c")
        assert user.app.clipboard == str(folder_of(odd))
    monkeypatch.chdir(tmp_path / "work" / "[i]街" / "exchange")
    async with using() as user:
        await user.sees("[i]街")
        assert not user.app.current_theme.dark
    shutil.rmtree(odd.path)
    monkeypatch.chdir(tmp_path)
    assert preferences.known_sessions() == []


async def test_an_error_in_the_session_is_shown_and_goes_away(odd, using):
    async with using(odd) as user:
        (odd.path / "isa.toml").write_text("budgett = 1")
        await user.sees("`budgett`")
        (odd.path / "isa.toml").write_text("")
        await user.sees("Press p to resume")


@pytest.mark.parametrize(("key", "count"), [("h", 3), ("m", 1)])
async def test_drafts_show_as_they_are_saved_and_the_round_is_ended(
    odd, using, started, key, count
):
    async with using(odd) as user:
        await user.press("2")
        await user.sees("○ waiting 3")
        unpack(dialects.labelme(frames(f0=[NEW]), SIZE), folder_of(odd) / "left")
        await user.sees("◐ draft 1")
        await user.press(key)
        await user.sees("This ingests 1 draft,")
        assert reviewed(odd) == {}
        await user.press("enter")
        await user.sees(f"● reviewed {count}", "this round is over")
        await user.until(lambda: started)
    assert reviewed(odd)[0] == [NEW]


async def test_a_paused_engine_is_left_paused(odd, using, started):
    (odd.path / "engine.json").write_bytes(ACTIVITY.dump_json(Activity("stopped")))
    async with using(odd) as user:
        await user.press("3")
        await user.sees("Frame 0 of")
        await user.press("a")
        await user.sees("● reviewed")
        await user.app.workers.wait_for_complete()
    assert not started


@pytest.mark.parametrize(
    ("files", "words", "choice", "expected"),
    [
        ([dialects.coco(frames(f0=[("[red]", *NEW[1:])]), SIZE)], "as '[red]x'", 0, {0: [NEW]}),
        (
            [dialects.coco(frames(f0=[NEW], f30=[]), SIZE, info={"contributor": "Label Studio"})],
            "Nobody checked",
            0,
            {0: [NEW]},
        ),
        (
            [dialects.coco(frames(f0=[NEW]), SIZE), dialects.cvat(frames(f0=[]), SIZE)],
            "Use ",
            1,
            {0: [NEW]},
        ),
        ([{"[b]a.json": "{"}], "[b]a.json", 0, {}),
    ],
    ids=["class", "empty", "conflict", "broken"],
)
async def test_settling(odd, using, started, files, words, choice, expected):
    for file in files:
        unpack(file, folder_of(odd) / "done")
        scan(odd)
    async with using(odd) as user:
        await user.press("2")
        await user.sees("Problems")
        await user.press("s")
        await user.sees(words, "Not now")
        await user.press(*["down"] * choice, "enter")
        await user.until(lambda: "Problems" not in user.screen() and "Not now" not in user.screen())
    assert (odd.status().problems, reviewed(odd)) == ([], expected)


async def test_a_notice_is_shown_with_its_remedy_and_leaves_nothing_to_settle(home, using, footage):
    session = stage(home / "s", footage / "tank.mp4", {0: [FISH]}, budget=1)
    outside = ("fish", 900, 900, 950, 950)
    unpack(dialects.coco(named({0: [FISH, outside]}), SIZE), folder_of(session) / "done")
    scan(session)
    set_labels(Workspace(session.path), Boxes.of())
    (notice,) = session.view.problems()
    async with using(session, (160, 24)) as user:
        await user.press("2")
        await user.sees("Notices", notice.remedy, "All done")
        assert "Settle" not in user.screen()


async def test_browsing_the_footage(odd, using):
    boxes = odd.view.footage().clips[0].boxes
    faint = (boxes.track == 7) & (boxes.frame == 30)
    set_labels(Workspace(odd.path), boxes.but(score=boxes.score - 0.6 * faint))
    async with using(odd, (120, 40)) as user:
        await user.press("2")
        await user.sees("b-tank_f000030")
        await user.press("down", "enter")
        await user.sees(
            "Frame 30 of 0-59", "○ asked for", "[b]tank.mp4", f"10 {RED}", f"7 {WALKER}"
        )
        image = user.app.screen.query_one(FrameView)

        def rendered():
            strips = map(image.render_line, range(image.size.height))
            return {
                tuple(s.style.color.triplet) for strip in strips for s in strip if "▀" in s.text
            }

        await user.until(lambda: {(255, 255, 255), colour_of(7)} <= rendered())
        await user.press("z")
        await user.until(lambda: colour_of(7) not in rendered())
        await user.press("right", "right", "left")
        await user.sees("Frame 31 of")
        await user.press("n")
        await user.sees("Frame 30 of", f"? 7 {WALKER}")
        await user.press("end", "pageup", "space")
        await user.sees("Frame 59 of")
        await user.pilot.click("Timeline", offset=(1, 0))
        await user.sees("Frame 0 of")


async def test_deciding_from_the_footage(odd, using, started):
    async with using(odd) as user:
        await user.press("3")
        await user.sees(f"7 {WALKER}")
        await user.press("down", "r")
        await user.sees("track 7")
        await user.press("enter")
        await user.sees(f"7 {RED}")
        await user.press("up", "d")
        await user.until(lambda: f"10 {RED}" not in user.screen())
        await user.press("a")
        await user.sees("● reviewed")
        assert reviewed(odd) == {0: [(RED, *PROPOSALS[0][1][1:])]}
        await user.press("right", "f")
        await user.sees("○ asked for")
        for left in (3, 2, 1, 0):
            await user.press("u")
            await user.until(lambda left=left: len(odd.decide.standing()) == left)
        await user.press("left")
        await user.sees(f"10 {RED}", f"7 {WALKER}")


async def test_footage_that_is_missing_is_named_in_place_of_the_image(odd, using, home):
    (home / "[b]tank.mp4").unlink()
    async with using(odd, (160, 45)) as user:
        await user.press("3")
        await user.sees("missing")


async def test_a_session_with_no_labels_yet_takes_every_key(home, using, footage, started):
    new = stage(home / "new", footage / "tank.mp4", None)
    async with using(new) as user:
        await user.sees("Press p to start")
        await user.press("2", "h", "m", "s", "z", "enter", "3", *"nbzdru][", "down", "a")
        await user.sees("Nothing is proposed yet")


async def test_exporting_through_the_palette(odd, using, home):
    async with using(odd) as user:
        await user.sees("paused")
        await user.press("ctrl+p", *"export")
        await user.sees("Key: e")
        await user.press("enter")
        await user.sees("[i]街.json")
        await user.press("tab", "tab", "enter", "down", "enter", "tab", "tab", "enter")
        await user.sees("No frame is reviewed yet")
        await user.press("shift+tab", "shift+tab", "enter", "up", "enter", "tab", *"20%")
        await user.sees("[i]街-coco")
        await user.press("enter")
        await user.sees("Wrote 5 boxes")
    data = json.loads((home / "[i]街-coco/annotations/instances_val.json").read_text())
    assert [category["name"] for category in data["categories"]] == [RED, WALKER]


@pytest.mark.parametrize("no_color", [False, True])
async def test_no_color(odd, using, monkeypatch, no_color):
    if no_color:
        monkeypatch.setenv("NO_COLOR", "1")
    async with using(odd) as user:
        await user.press("3")
        await user.sees("▀▀▀")
        assert all(len(set(colour)) == 1 for colour in colours(user)) == no_color
