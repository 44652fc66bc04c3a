"""The files that `init` and `add` skip. Each is reported, when they run and in the log."""

from dataclasses import dataclass, field
from pathlib import Path
from typing import Literal

from exchange.words import counted, listed

Reason = Literal["extension", "thumbnail"]

_MAX_LISTED = 10
_MESSAGES: dict[Reason, tuple[str, str]] = {
    "extension": (
        "of a type that isa does not read",
        "Convert footage to PNG, TIFF or MP4, or unpack it, and add it with isa add.",
    ),
    "thumbnail": ("taken for thumbnails or previews of videos", "To use one, name it in isa add."),
}


@dataclass
class Omissions:
    faults: list[str] = field(default_factory=list)
    """For each file that cannot be read, a message."""
    skipped: dict[Path, Reason] = field(default_factory=dict)
    parts: dict[Path, str] = field(default_factory=dict)
    """What a file that is used also holds, such as cover art."""

    def summary(self) -> list[str]:
        """Of all but the `faults`."""
        lines = []
        for reason, (what, remedy) in _MESSAGES.items():
            if files := [path for path, why in self.skipped.items() if why == reason]:
                # One file of each extension is listed first.
                firsts = {file.suffix.lower(): file for file in reversed(files)}
                names = list(map(_printable, dict.fromkeys([*sorted(firsts.values()), *files])))
                count = counted(len(files), "file")
                lines.append(f"Skipped {count} {what}: {listed(names, _MAX_LISTED)}. {remedy}")
        if parts := [f"{_printable(path)} ({part})" for path, part in self.parts.items()]:
            count = counted(len(parts), "file")
            lines.append(f"Skipped the extras in {count}: {listed(parts, _MAX_LISTED)}.")
        return lines

    def events(self) -> list[str]:
        """For the log, one for each file."""
        files = [f"{_printable(path)}: {_MESSAGES[why][0]}" for path, why in self.skipped.items()]
        parts = [f"{part} in {_printable(path)}" for path, part in self.parts.items()]
        skipped = [f"Skipped {what}." for what in files + parts]
        return skipped + [f"Set aside: {fault}" for fault in self.faults]


def _printable(path: Path) -> str:
    return str(path).encode(errors="replace").decode()
