"""From videos and folders of images to the session's clips."""

from collections.abc import Sequence, Set
from dataclasses import replace
from itertools import groupby
from pathlib import Path

from exchange.errors import IsaError
from exchange.names import clip_slug
from exchange.words import counted, listed
from isa_core.media.clip import Clip, Kind
from isa_core.media.discovery import by_source
from isa_core.media.excerpts import Excerpt
from isa_core.media.indexing import Indexer
from isa_core.media.omissions import Omissions
from isa_core.progress import Progress


def index_clips(
    paths: Sequence[Path],
    folders: Kind | None,
    progress: Progress,
    known: Sequence[Clip] = (),
    omissions: Omissions | None = None,
    excerpt: Excerpt | None = None,
) -> list[Clip]:
    """The clips that are new beside the `known` ones, and those of them that have new images.

    `folders` says what a folder of images is. Unset, the images decide. A file that cannot be
    read is left out and noted in `omissions`, unless there is nothing else.
    """
    omissions = omissions or Omissions()
    indexer = Indexer(known, folders, progress, omissions, excerpt)
    clips = [
        clip
        for path, files in by_source(paths).items()
        for clip in (indexer.images(path, files) if files else indexer.video(path))
    ]
    if omissions.faults and not clips:
        raise IsaError("\n".join([*omissions.faults, *omissions.summary()]))
    for line in (*(f"Set aside: {fault}" for fault in omissions.faults), *omissions.summary()):
        progress.say(line)
    return _named(clips, known)


def describe_clip(clip: Clip, judged: bool) -> str:
    if not (span := clip.span):
        return _describe_frames(clip, judged)
    steps = f", in steps of {span.step}" if span.step > 1 else ""
    return f"{_describe_frames(clip, judged)} These are frames {span[0]} to {span[-1]}{steps}."


def _describe_frames(clip: Clip, judged: bool) -> str:
    if clip.kind == "images":
        hint = " (--folders frames would make them one clip)" if judged else ""
        count = counted(len(clip), "unrelated image")
        return f"{clip.source}: {count}, so nothing is tracked{hint}."
    count, sizes, start = counted(len(clip), "frame"), [], 0
    for (width, height), run in groupby(frame[:2] for frame in clip.frames):
        sizes.append(f"{width}x{height}" + (f" from frame {clip.indices[start]}" if start else ""))
        start += sum(1 for _ in run)
    if len(sizes) > 1:
        return f"{clip.source}: {count}. Its size changes: {listed(sizes)}."
    if clip.kind == "frames":
        hint = " (--folders images would keep them apart)" if judged else ""
        return f"{clip.source}: one clip of {count}, {sizes[0]}{hint}."
    return f"{clip.source}: {count}, {sizes[0]}."


def _named(clips: Sequence[Clip], known: Sequence[Clip]) -> list[Clip]:
    """A file's further clips are named after its first, as in `car.mp4#2`."""
    sources, slugs = {clip.source for clip in known}, {clip.slug for clip in known}
    names = {clip.path.resolve(): clip.source for clip in reversed(known)}
    new = [p for p in dict.fromkeys(clip.path for clip in clips) if p.resolve() not in names]
    distinct = dict(zip(new, _distinct_names(new, sources), strict=True))
    named = []
    for clip in clips:
        if not clip.source:
            source = first = distinct.get(clip.path) or names[clip.path.resolve()]
            copy = 1
            while source in sources:
                source = f"{first}#{(copy := copy + 1)}"
            # Equal names are told apart by folder, which, unlike order, is the same in any session.
            name = clip.path.name if clip.is_folder else clip.path.stem
            slug = clip_slug((Path(first).parent / name).as_posix(), slugs)
            clip = replace(clip, number=len(slugs), source=source, slug=slug)
            sources.add(source)
            slugs.add(slug)
        named.append(clip)
    return named


def _distinct_names(paths: Sequence[Path], taken: Set[str]) -> list[str]:
    """Each path's own name, with as many parent folders as it takes to tell it from the rest."""
    by_name: dict[str, list[Path]] = {}
    for path in paths:
        by_name.setdefault(path.name, []).append(path)
    names: dict[Path, str] = {}
    for group in by_name.values():
        for depth in range(1, 1 + max(len(path.parts) for path in group)):
            names |= {path: Path(*path.parts[-depth:]).as_posix() for path in group}
            if len({names[path] for path in group} - taken) == len(group):
                break
    return [names[path] for path in paths]
