"""A record of each export's boxes, by which an edited copy of it shows what people changed."""

import json
from collections.abc import Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

import numpy as np
from safetensors import SafetensorError
from safetensors.numpy import load, save

from exchange.boxes import Array, Boxes
from exchange.files import digest, write_whole
from isa_core.media.clip import FrameKey
from isa_core.store.records import Scope
from isa_core.store.workspace import Workspace, user_state_folder

_COLUMNS = {
    "xyxy": np.float32,
    "label": np.int32,
    "score": np.float32,
    "track": np.int32,
    "ignore": bool,
}


@dataclass(frozen=True, eq=False)
class Export:
    keys: Array
    """(frames, 2) the clip and the position of each, in order."""
    reviewed: Array
    boxes: Boxes
    """With `frame` as a row of `keys`."""
    after_answer: int
    """The newest answer at the time."""
    scope: Scope
    """With the zones of all clips."""

    @classmethod
    def of(
        cls,
        frames: Mapping[FrameKey, Boxes],
        reviewed: Mapping[FrameKey, object],
        after_answer: int,
        scope: Scope,
    ) -> "Export":
        boxes, keys = Boxes.of_frames(dict(enumerate(frames.values()))), np.array(list(frames))
        return cls(keys, np.array([key in reviewed for key in frames]), boxes, after_answer, scope)

    @cached_property
    def places(self) -> dict[FrameKey, int]:
        return {FrameKey(*key): place for place, key in enumerate(self.keys.tolist())}

    def as_bytes(self) -> bytes:
        texts = {text: n for n, text in enumerate(dict.fromkeys(self.boxes.attributes))}
        about = json.dumps([self.after_answer, self.scope.as_text(), list(texts)]).encode()
        arrays: dict[str, Array] = {
            name: getattr(self.boxes, name).astype(kind) for name, kind in _COLUMNS.items()
        }
        arrays["frame"] = self.boxes.frame.astype(np.int32)
        arrays["attributes"] = np.array(list(map(texts.get, self.boxes.attributes)), np.int32)
        frames = {"keys": self.keys.astype(np.int32), "reviewed": self.reviewed}
        return save(arrays | frames | {"about": np.frombuffer(about, np.uint8)})

    @classmethod
    def from_bytes(cls, content: bytes) -> "Export":
        arrays = load(content)
        after_answer, scope, texts = json.loads(arrays.pop("about").tobytes())
        arrays["attributes"] = np.array(texts, object)[arrays["attributes"]]
        keys, reviewed = arrays.pop("keys"), arrays.pop("reviewed")
        return cls(keys, reviewed, Boxes.of(**arrays), after_answer, Scope.parse(scope))


def remember(workspace: Workspace, export: Export) -> bool:
    """In the session, or for a read-only one in the user's own folder. False if neither works."""
    content = export.as_bytes()
    for folder in _folders(workspace):
        with suppress(OSError):
            folder.mkdir(parents=True, exist_ok=True)
            write_whole(folder / _name(content), content)
            return True
    return False


def remembered(workspace: Workspace) -> Iterator[Export]:
    """Newest first. One that is damaged or cannot be read is as if it had been deleted."""
    paths = [path for folder in _folders(workspace) for path in folder.glob("[!.]*.safetensors")]
    for path in sorted(paths, key=lambda path: path.stat().st_mtime_ns, reverse=True):
        with suppress(OSError, SafetensorError):
            if _name(content := path.read_bytes()) == path.name:
                yield Export.from_bytes(content)


def _name(content: bytes) -> str:
    return f"{digest(content)[:16]}.safetensors"


def _folders(workspace: Workspace) -> tuple[Path, Path]:
    return workspace.exports, user_state_folder() / "exports" / workspace.id
