"""The commands that print what the app shows."""

from collections.abc import Sequence
from dataclasses import asdict, astuple
from pathlib import Path

import click

from exchange.errors import explain
from isa_core import IsaError, Session
from isa_tui import preferences, reports
from isa_tui.commands import options
from isa_tui.terminal import plain, say


@click.command()
def sessions() -> None:
    """List the sessions under this folder, and those opened of late."""
    rows: list[tuple[object, ...]] = []
    for path in preferences.known_sessions():
        try:
            session = Session(path)
            status, engine = session.status(), session.engine.activity().state
        except (IsaError, OSError) as error:
            say(explain(error))
            continue
        reviewed = f"{status.reviewed_frames}/{status.budget_frames}"
        rows.append((path, status.state, engine, status.round, reviewed))
    reports.print_table(("session", "state", "engine", "round", "reviewed"), rows)


@click.command()
@options.session
@options.as_json
def frames(session: Path, as_json: bool) -> None:
    """List the latest round's frames: waiting, draft or reviewed."""
    found = Session(session).view.round()
    if as_json:
        reports.print_json({"frames": list(map(asdict, found))})
        return
    header = ("frame", "state", "by", "proposed", "added", "moved", "relabelled", "deleted")
    rows = [
        (f.token, f.state, f.annotator or "-", f.proposed, *astuple(f.edits), f.reason)
        for f in found
    ]
    reports.print_table((*header, "why"), rows)


@click.command()
@options.session
@options.as_json
def footage(session: Path, as_json: bool) -> None:
    """List the boxes per class, and each clip's tracks and doubtful stretches."""
    found = Session(session).view.footage()
    tracks = [
        (track.id, found.classes[track.label], view.token(track.first), view.token(track.last))
        for view in found.clips
        for track in view.tracks
    ]
    doubts = [(v.token(s[0]), v.token(s[-1])) for v in found.clips for s in v.doubts]
    tables: dict[str, tuple[Sequence[str], Sequence[Sequence[object]]]] = {
        "classes": (("class", "boxes"), list(found.boxes_per_class().items())),
        "tracks": (("track", "class", "first", "last"), tracks),
        "doubts": (("first", "last"), doubts),
    }
    if as_json:
        reports.print_json(
            {
                name: [dict(zip(header, row, strict=True)) for row in rows]
                for name, (header, rows) in tables.items()
            }
        )
        return
    for name, (header, rows) in tables.items():
        click.echo(f"{name.title()}:")
        reports.print_table(header, rows)


@click.command()
@options.session
def log(session: Path) -> None:
    """Print the latest events."""
    for at, message in Session(session).view.events():
        click.echo(plain(f"{at:%Y-%m-%d %H:%M:%S} {message}"))
