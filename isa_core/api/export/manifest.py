"""The hidden list of an export's files, by which the next export knows what it may replace."""

import json
import os
from collections.abc import Iterable
from functools import cache
from pathlib import Path

from isa_core.api.export.outputs import Outputs, checksum, is_plain_file

MANIFEST = ".isa-export"


def write_manifest(draft: Path, names: Iterable[str]) -> None:
    sums = {name: checksum(draft / name) for name in names}
    (draft / MANIFEST).write_text(json.dumps(sums, indent=0), encoding="ascii")


def earlier_files(folder: Path, outputs: Outputs) -> dict[str, bool] | None:
    """Those that are still there, each with whether it is among `outputs` and unchanged.

    None if the resolved `folder` is no export. The first release listed names without checksums.
    """
    try:
        listed = json.loads((folder / MANIFEST).read_bytes())
        parents = {name: (folder / name).parent for name in listed}
    except (FileNotFoundError, ValueError, TypeError):
        return None
    sums = listed if folder / MANIFEST in outputs else {}

    @cache
    def is_inside(parent: Path) -> bool:
        return parent.is_relative_to(folder) and parent.resolve() == parent

    def is_ours(name: str) -> bool:
        path = folder / name
        return name in sums and is_plain_file(path) and checksum(path) == sums[name]

    there = (n for n in listed if os.path.lexists(folder / n) and not (folder / n).is_dir())
    return {name: is_ours(name) for name in there if is_inside(parents[name])}
