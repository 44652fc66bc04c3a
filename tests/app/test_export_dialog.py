"""The export dialog asks before it replaces someone's file."""

import json


async def test_a_file_in_the_way_is_replaced_only_when_that_is_chosen(odd, using, home):
    (theirs := home / "[i]街.json").write_text("by hand")
    async with using(odd) as user:
        await user.sees("paused")
        await user.press("e")
        await user.sees("[i]街.json")
        await user.press(*["tab"] * 4, "enter")
        await user.sees("Overwrite it")
        await user.press("enter")
        await user.sees("Validation")
        assert theirs.read_text() == "by hand"
        await user.press("enter")
        await user.sees("Overwrite it")
        await user.press("down", "enter")
        await user.sees("Wrote 5 boxes")
    assert len(json.loads(theirs.read_text())["annotations"]) == 5
