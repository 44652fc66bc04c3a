"""The frame or the source that a person names in a command."""

from collections.abc import Iterator, Sequence
from pathlib import Path

from exchange.errors import IsaError
from exchange.names import base_name, name_key, stem
from exchange.words import listed
from isa_core.media.clip import Clip, FrameKey


def find_source(clips: Sequence[Clip], source: str) -> Clip:
    """By its name, its path, or the start of its frames' tokens."""
    given = name_key(source.rstrip("/"))
    for is_meant in (
        lambda clip: source == clip.source,
        lambda clip: given in map(name_key, (clip.source, clip.path.name)),
        lambda clip: given == clip.slug or clip.path.resolve() == Path(source).resolve(),
    ):
        if len(found := list(filter(is_meant, clips))) == 1:
            return found[0]
        if found:
            break
    sources = ", ".join(clip.source for clip in clips[:20])
    raise IsaError(f"{source!r} is not one source of this session. Name one of: {sources}.")


def find_frame(clips: Sequence[Clip], name: str) -> FrameKey:
    """A number is the source's own, from 0. With an extension, it is an image's name."""
    slug, _, number = stem(name := name.strip()).lower().rpartition("_f")
    if name.isdecimal() and len(clips) == 1:
        slug, number = clips[0].slug, name
    elif found := list(_images_called(clips, name)):
        if len(found) > 1:
            tokens = listed([clip.token(position) for clip, position in found])
            raise IsaError(f"Several images are called {name!r}. Name one of: {tokens}.")
        return FrameKey(found[0][0].number, found[0][1])
    example = clips[0]
    for clip in (clip for clip in clips if clip.slug == slug and number.isdecimal()):
        if (position := (example := clip).position(int(number[:20]))) is not None:
            return FrameKey(clip.number, position)
    why = "is not a frame of this session"
    if name.isdecimal() and len(clips) > 1:
        why = "could be a frame of any of this session's sources"
    raise IsaError(f"{name!r} {why}. Name one such as {example.token(len(example) - 1)}.")


def _images_called(clips: Sequence[Clip], name: str) -> Iterator[tuple[Clip, int]]:
    """With or without its extension, and after as many of its folders as it takes."""
    wanted, folders = name_key(base_name(name)), tuple(map(name_key, Path(name).parts[:-1]))
    for clip in (clip for clip in clips if clip.is_folder):
        own = tuple(map(name_key, clip.path.parts))
        if (
            own[len(own) - len(folders) :] == folders
            or Path(name).parent.resolve() == clip.path.resolve()
        ):
            for position, frame in enumerate(clip.frames):
                if wanted in (file := name_key(str(frame.file)), file.rpartition(".")[0]):
                    yield clip, position
