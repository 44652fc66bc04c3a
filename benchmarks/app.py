"""How soon the terminal app shows and answers, on a real terminal device, while the engine trains.

Each time is also given as a ratio to a Textual app that shows one line, in the same run.
"""

import fcntl
import os
import pty
import select
import shutil
import statistics
import struct
import subprocess
import sys
import termios
import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path

import click
import psutil

from benchmarks.sets import TruthSet
from isa_core import Session
from isa_tui.terminal import reporter

_STARTS, _PRESSES = 5, 60
_RIGHT = b"\x1b[C"
_BARE = """
from textual.app import App
from textual.widgets import Static
class Bare(App):
    presses = 0
    def compose(self): yield Static("Frame 0 of")
    def key_right(self):
        self.presses += 1
        self.query_one(Static).update(f"Frame {self.presses} of")
Bare().run()
"""


class Terminal:
    def __init__(self, screen: int, process: subprocess.Popen[bytes]) -> None:
        self._screen, self.process = screen, process

    def until(self, words: bytes, patience: float = 30) -> None:
        shown, deadline = b"", time.monotonic() + patience
        while words not in shown:
            if not select.select([self._screen], [], [], max(0, deadline - time.monotonic()))[0]:
                raise click.ClickException(f"The app never showed {words!r}.")
            shown = shown[-len(words) :] + os.read(self._screen, 2**16)

    def drain(self, seconds: float) -> None:
        deadline = time.monotonic() + seconds
        while select.select([self._screen], [], [], max(0, deadline - time.monotonic()))[0]:
            os.read(self._screen, 2**16)

    def answer_time(self, key: bytes, words: bytes) -> float:
        self.drain(0.2)
        started = time.monotonic()
        os.write(self._screen, key)
        self.until(words)
        return time.monotonic() - started


@contextmanager
def terminal(arguments: Sequence[str], folder: Path) -> Iterator[Terminal]:
    """160 by 45, in true colour."""
    screen, device = pty.openpty()
    fcntl.ioctl(device, termios.TIOCSWINSZ, struct.pack("4H", 45, 160, 0, 0))
    settings = {"TERM": "xterm-256color", "COLORTERM": "truecolor", "XDG_CONFIG_HOME": str(folder)}
    process = subprocess.Popen(
        [sys.executable, *arguments],
        stdin=device,
        stdout=device,
        stderr=device,
        cwd=folder,
        env=os.environ | settings,
    )
    try:
        yield Terminal(screen, process)
    finally:
        process.kill()
        process.wait()
        os.close(screen)
        os.close(device)


def start_time(arguments: Sequence[str], folder: Path, words: bytes) -> float:
    started = time.monotonic()
    with terminal(arguments, folder) as shown:
        shown.until(words)
        took = time.monotonic() - started
        if any("libtorch" in part.path for part in psutil.Process(shown.process.pid).memory_maps()):
            raise click.ClickException("The app imported torch.")
    return took


def step_times(shown: Terminal) -> list[float]:
    return [shown.answer_time(_RIGHT, b"Frame %d of" % n) for n in range(1, _PRESSES + 1)]


def report(what: str, times: Sequence[float], bare: Sequence[float]) -> None:
    median, high = statistics.median(times), sorted(times)[round(0.95 * (len(times) - 1))]
    figures = " | ".join(f"{1000 * value:.0f}" for value in (median, high, max(times)))
    click.echo(f"| {what} | {figures} | {median / statistics.median(bare):.1f} |")


@click.command()
@click.argument("data", type=click.Path(exists=True, path_type=Path))
@click.option("--work", type=click.Path(path_type=Path), required=True, help="Keeps the scan.")
def main(data: Path, work: Path) -> None:
    """Times the app on DATA/pets09."""
    footage, folder = TruthSet.load(data / "pets09"), (work / "app").resolve()
    shutil.rmtree(folder, ignore_errors=True)
    session = Session.create(
        folder / "pets09", footage.media, footage.truth.classes, progress=reporter()
    )
    (cache := (work / "pets09" / "cache").resolve()).mkdir(parents=True, exist_ok=True)
    (session.path / "cache").symlink_to(cache)
    session.step()
    app, bare = ["-m", "isa_tui"], ["-c", _BARE]
    click.echo(
        "| | Median, ms | 95th percentile | Slowest | Median / bare app's |\n|---|---|---|---|---|"
    )
    plain = [start_time(bare, folder, b"Frame") for _ in range(_STARTS)]
    listed = [start_time(app, folder, b"paused") for _ in range(_STARTS)]
    opened = [start_time([*app, "pets09"], folder, b" reviewed") for _ in range(_STARTS)]
    report("`isa`, until the sessions are listed", listed, plain)
    report("`isa SESSION`, until the dashboard is filled", opened, plain)

    settings = session.path / "isa.toml"
    settings.write_text(settings.read_text().replace("steps = 300", "steps = 1000000"))
    session.submit(yes=True)
    session.engine.start()
    try:
        while session.engine.activity().stage != "Training":
            time.sleep(0.2)
        with terminal(bare, folder) as shown:
            shown.until(b"Frame")
            plain = step_times(shown)
        with terminal([*app, "pets09"], folder) as shown:
            shown.until(b" reviewed")
            pages = [(b"2", b"Why"), (b"1", b"Training loss"), (b"3", b"Frame 0 of")]
            turns = [shown.answer_time(*page) for page in pages * (_PRESSES // 3)]
            report("Another page, during training", turns, plain)
            report("The next frame, during training", step_times(shown), plain)
    finally:
        session.engine.stop()


if __name__ == "__main__":
    main()
