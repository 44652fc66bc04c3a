"""`isa zone`."""

import click

from isa_core import Session
from isa_core.api import describe_points
from isa_tui import reports
from isa_tui.commands import options


@click.group()
def zone() -> None:
    """Ignore part of the image, such as a timestamp, in a whole clip."""


@zone.command("add", context_settings={"ignore_unknown_options": True})  # a point may be negative
@options.opened_session
@click.argument("points", metavar="X,Y X,Y...", nargs=-1, required=True)
@click.option("--source", metavar="NAME", help="The clip, if the session has several.")
def add_zone(session: Session, points: tuple[str, ...], source: str | None) -> None:
    """Add a rectangle, by two opposite corners, or a polygon.

    Points are in pixels from the top left.
    """
    session.zones.add(" ".join(points), source)
    reports.print_next_step(session.status())


@zone.command("list")
@options.opened_session
def list_zones(session: Session) -> None:
    """List the zones, with their numbers."""
    rows = [(number, source, describe_points(p)) for number, source, p in session.zones.list()]
    reports.print_table(("number", "source", "points"), rows)


@zone.command("remove")
@options.opened_session
@click.argument("number", type=int)
def remove_zone(session: Session, number: int) -> None:
    """Remove a zone, and ask again for the frames reviewed under it."""
    session.zones.remove(number)
    reports.print_next_step(session.status())
