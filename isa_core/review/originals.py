"""Looking at the source folders, for the cause when a label fits no frame."""

from contextlib import suppress
from pathlib import Path

from exchange.clutter import IMAGE_SUFFIXES, is_hidden
from exchange.errors import IsaError
from isa_core.media.clip import Clip, fingerprint


def not_in_session(clip: Clip) -> list[Path]:
    """The images in a clip's folder that are none of its frames."""
    known = {frame.file for frame in clip.frames}
    with suppress(OSError):
        shown = (path for path in clip.path.iterdir() if not is_hidden(path.name))
        return [p for p in shown if p.name not in known and p.suffix.lower() in IMAGE_SUFFIXES]
    return []


def fault_of(image: Path) -> str | None:
    """Why it cannot be read, for which `init` and `add` set it aside."""
    from isa_core.media.images import read_image  # the decoders are slow to import

    try:
        read_image(image)
    except IsaError as error:
        return str(error)
    return None


def differs(image: Path, clip: Clip, position: int) -> bool:
    """Whether it is there, and is no copy of that frame."""
    with suppress(OSError):
        return image.is_file() and fingerprint(image) != clip.frames[position].fingerprint
    return False


def is_on_its_side(image: Path) -> bool:
    """Whether its EXIF orientation swaps its width and height."""
    from PIL import ExifTags, Image

    with suppress(OSError, ValueError), Image.open(image) as stored:
        return stored.getexif().get(ExifTags.Base.Orientation) in (5, 6, 7, 8)
    return False
