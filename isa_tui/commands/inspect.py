"""The commands that show a session, or score its labels against ground truth."""

from collections.abc import Sequence
from dataclasses import asdict, astuple
from pathlib import Path
from typing import Any

import click

import isa_core
from isa_core import Effort, IsaError, Session, Slips
from isa_core.api import counted, explain
from isa_tui import preferences, reports
from isa_tui.commands import options
from isa_tui.terminal import inform, print_result, reporter


@click.command()
@options.session
@options.as_json
def status(session: Path, as_json: bool) -> None:
    """Show the session's state and what to do next."""
    opened = Session(session)
    found, activity = opened.status(), opened.engine.activity()
    if as_json:
        reports.print_json(asdict(found) | {"engine": asdict(activity)})
    else:
        reports.print_status(found, activity)


@click.command()
def sessions() -> None:
    """List the sessions under this folder, and recently opened ones."""
    rows: list[tuple[object, ...]] = []
    for path in preferences.known_sessions():
        try:
            session = Session(path)
            status, engine = session.status(), session.engine.activity().state
        except (IsaError, OSError) as error:
            inform(explain(error))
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
    """List the box counts, the tracks and the uncertain spans."""
    found = Session(session).view.footage()
    tracks = [
        (track.id, found.classes[track.label], view.token(track.first), view.token(track.last))
        for view in found.clips
        for track in view.tracks
    ]
    spans = [(v.token(s[0]), v.token(s[-1])) for v in found.clips for s in v.uncertain_spans]
    tables: dict[str, tuple[Sequence[str], Sequence[Sequence[object]]]] = {
        "classes": (("class", "boxes"), list(found.boxes_per_class().items())),
        "tracks": (("track", "class", "first", "last"), tracks),
        "doubts": (("first", "last"), spans),
    }
    if as_json:
        records = ([dict(zip(h, row, strict=True)) for row in rows] for h, rows in tables.values())
        reports.print_json(dict(zip(tables, records, strict=True)))
        return
    for name, (header, rows) in tables.items():
        click.echo("Uncertain spans:" if name == "doubts" else f"{name.title()}:")
        reports.print_table(header, rows)


@click.command()
@options.session
def log(session: Path) -> None:
    """Print the latest events."""
    for at, message in Session(session).view.events():
        print_result(f"{at:%Y-%m-%d %H:%M:%S} {message}")


@click.command()
@click.argument("labels", type=options.PATH)
@click.argument("truth", type=options.PATH)
@options.tolerance
@options.as_json
def evaluate(labels: Path, truth: Path, tolerance: float, as_json: bool) -> None:
    """Score a COCO file against ground truth."""
    result = isa_core.evaluate(labels, truth, tolerance)
    if as_json:
        reports.print_json(asdict(result))
    else:
        reports.print_evaluation(result)
    if absent := result.frames_without_labels:
        inform(f"{labels} lacks {counted(absent, 'frame')}, whose boxes count as missed.")
    inform("Next: for better figures, raise `target` or `budget` in the session's isa.toml.")


@click.command()
@options.session
@click.option("--truth", type=options.PATH, required=True, help="COCO boxes for every frame.")
@options.tolerance
@click.option(
    "--jitter",
    type=click.FloatRange(0, 0.2),
    default=0,
    help="Noise on each drawn edge: its standard deviation over the box's side, such as 0.05.",
)
@click.option("--miss", type=click.FloatRange(0, 1), default=0, help="Share of objects overlooked.")
@options.as_json
@options.cluster
def simulate(
    session: Path, truth: Path, tolerance: float, as_json: bool, cluster: str | None, **slips: Any
) -> None:
    """Finish a session with an annotator simulated from ground truth."""
    opened = Session(session, reporter(), cluster=cluster)

    def on_round(effort: Effort) -> None:
        click.echo(reports.describe_effort(effort), err=as_json)

    result = isa_core.simulate(opened, truth, tolerance, on_round, Slips(**slips))
    if as_json:
        reports.print_json(asdict(result.final) | asdict(result))
    reports.print_next_step(opened.status())
