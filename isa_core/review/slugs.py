"""Which clip the slug in a token stands for, when sessions of different ages meet.

Slugs once dropped all but Latin letters, so that 東口 and 西口 were `clip` and `clip-2`, in the
order in which a session met them. Such a session keeps those slugs.
"""

from collections import Counter
from collections.abc import Sequence

from exchange.names import base_name, clip_slug, has_digest, is_latin, stem
from isa_core.media.clip import Clip


def by_slug(clips: Sequence[Clip]) -> dict[str, Clip]:
    """Under their own slugs, and under those that a new session would give them."""
    older = [clip for clip in clips if _is_older(clip)]
    uses = Counter(map(_slug_today, older))
    newer = {_slug_today(clip): clip for clip in older if uses[_slug_today(clip)] == 1}
    return newer | {clip.slug: clip for clip in clips}


def is_vague(clip: Clip) -> bool:
    """Whether another session may have given its slug to other footage."""
    return _is_older(clip) and not is_latin(base_name(clip.source))


def _is_older(clip: Clip) -> bool:
    return not base_name(clip.source).isascii() and not has_digest(clip.slug)


def _slug_today(clip: Clip) -> str:
    return clip_slug(base_name(clip.source) if clip.is_folder else stem(clip.source), ())
