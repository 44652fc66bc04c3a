"""Results on stdout. Messages and progress on stderr: bars on a terminal, lines elsewhere."""

import sys
import time
from collections.abc import Iterable, Iterator
from datetime import timedelta
from typing import TypeVar

import click

from isa_core import Progress

T = TypeVar("T")

_LOG_SECONDS = 10.0


def plain(text: str) -> str:
    """Escapes control characters: names come from other people's files, and are untrusted."""
    return "".join(
        repr(c)[1:-1] if c != "\n" and (c < " " or "\x7f" <= c < "\xa0") else c for c in text
    )


def print_result(text: object) -> None:
    click.echo(plain(str(text)))


def inform(message: str) -> None:
    click.echo(plain(message), err=True)


def reporter() -> Progress:
    return _Bars() if sys.stderr.isatty() else _Lines()


class _Lines(Progress):
    def say(self, message: str) -> None:
        inform(message)

    def track(self, items: Iterable[T], stage: str, total: int | None) -> Iterator[T]:
        inform(f"{stage}...")
        started = logged = time.monotonic()
        for done, item in enumerate(items, 1):
            yield item
            if (now := time.monotonic()) - logged >= _LOG_SECONDS:
                logged, line = now, f"{stage}: {done}"
                if total and done <= total:
                    left = timedelta(seconds=round((now - started) / done * (total - done)))
                    line += f"/{total}, {left} left"
                inform(line)


class _Bars(_Lines):
    def track(self, items: Iterable[T], stage: str, total: int | None) -> Iterator[T]:
        from rich import progress as bars  # slow to import
        from rich.console import Console

        with bars.Progress(
            bars.TextColumn("{task.description}", markup=False),
            bars.BarColumn(),
            bars.MofNCompleteColumn(),
            bars.TimeRemainingColumn(),
            bars.TextColumn("left"),
            console=Console(stderr=True),
            transient=True,
            redirect_stdout=False,
            refresh_per_second=4,
        ) as bar:
            task = bar.add_task(plain(stage), total=total)
            for item in items:
                yield item
                bar.advance(task)
