"""A round's folder as one zip, for someone who cannot reach the server."""

import os
import zipfile
from pathlib import Path

from exchange.clutter import NOTE_SUFFIX, is_hidden, is_marker
from exchange.files import replacing


def write_pack(target: Path, folder: Path, exchange: Path) -> None:
    """Drafts go along. What was submitted, and notes on it, do not.

    Paths start at the round's folder, as the addresses in Label Studio's tasks do.
    """
    with (
        replacing(target) as draft,
        zipfile.ZipFile(draft, "w", zipfile.ZIP_DEFLATED, strict_timestamps=False) as archive,
    ):
        for parent, folders, names in os.walk(folder):
            archive.write(parent, Path(parent).relative_to(exchange))
            if Path(parent).name.lower() == "done":
                folders[:] = names = []
            folders[:] = sorted(name for name in folders if not is_hidden(name))
            for name in sorted(names):
                path = Path(parent, name)
                left_out = is_hidden(name) or is_marker(name) or name.endswith(NOTE_SUFFIX)
                # A link that an annotator made could point at any file of ours.
                if not left_out and not path.is_symlink() and path.is_file():
                    archive.write(path, path.relative_to(exchange))
