"""Writing a round's folder."""

import io
import os
import shutil
import time
import zipfile
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path

from exchange import instructions, stability
from exchange.boxes import Array
from exchange.document import Document, ImageLabels
from exchange.editors import editors_for
from exchange.files import digest, replacing, write_whole
from exchange.folder import RoundFolder, grant_group, make_exchange
from exchange.formats import coco, label_studio, labelme, voc
from exchange.names import stem

_Makers = dict[Path, Callable[[], str | bytes]]


@dataclass(frozen=True)
class Request:
    folder: RoundFolder
    shares: Mapping[str | None, Document]
    """What each annotator is asked. The one key is None where the round is not split."""
    editor: str
    guide: str
    """The project's own labelling rules."""
    read_images: Callable[[set[str]], Iterable[tuple[str, Array]]]
    """Given file names, yields each with its RGB image."""
    sent: set[str]
    """The digests of the files written so far. A file with one of them is untouched."""
    record_sent: Callable[[Iterable[str]], None]

    def write(self) -> bool:
        """Creates the folder atomically, or repairs it. Returns whether it wrote anything.

        Missing files are put back, and untouched ones follow a change of editor, classes or zones.
        Any other file may hold someone's edits, and is never written over.
        """
        if self.folder.path.exists():
            due = self._due(self.folder)
            if due:  # some editors save by deleting and writing anew
                time.sleep(stability.SETTLE_SECONDS)
            return bool(due) and self._fill(self.folder)
        make_exchange(self.folder.path.parent)
        draft = RoundFolder(self.folder.path.with_name(f".{self.folder.path.name}"))
        shutil.rmtree(draft.path, ignore_errors=True)
        self._fill(draft)
        if self.folder.path.exists():  # someone put their own copy back meanwhile
            shutil.rmtree(draft.path)
            return False
        draft.path.rename(self.folder.path)
        return True

    def _fill(self, folder: RoundFolder) -> bool:
        exchange, folders = self.folder.path.parent, [folder, *map(folder.share, self.shares)]
        for path in (path for one in folders for path in (one.path, one.done)):
            if not os.path.lexists(path):  # a link that leads nowhere is reported by the scan
                path.mkdir()
                grant_group(path, exchange)
        missing = {path.name: path for path in self._images(folder) if not path.exists()}
        for name, image in self.read_images(set(missing)):
            save_image(missing[name], image)
            grant_group(missing[name], exchange)
        makers, due = self._makers(folder), self._due(folder)
        contents = {path: _as_bytes(make()) for path, make in makers.items() if path in due}
        self.record_sent(map(digest, contents.values()))
        for path, content in contents.items():
            if not path.exists() or self._is_untouched(path):
                write_whole(path, content)
                grant_group(path, exchange)
        return bool(missing or contents)

    def _due(self, folder: RoundFolder) -> set[Path]:
        """The files and folders that are missing or outdated."""
        makers, telling = self._makers(folder), [folder.share(a).readme for a in self.shares]
        telling += [folder.share(annotator).request for annotator in self.shares]
        done_folders = [folder.share(annotator).done for annotator in {None, *self.shares}]
        due = {path for path in [*self._images(folder), *makers] if not path.exists()}
        due |= {path for path in done_folders if not os.path.lexists(path)}
        # The other files change only with the editor, which a README names, or with the request.
        if any(
            self._is_untouched(path) and path.read_bytes() != _as_bytes(makers[path]())
            for path in telling
        ):
            due |= {path for path in makers if self._is_untouched(path)}
        return due

    def _is_untouched(self, path: Path) -> bool:
        try:
            return digest(path.read_bytes()) in self.sent
        except OSError:
            return False

    def _images(self, folder: RoundFolder) -> list[Path]:
        return [
            folder.share(annotator).path / image.file_name
            for annotator, share in self.shares.items()
            for image in share.pictures
        ]

    def _makers(self, folder: RoundFolder) -> _Makers:
        """A function that makes the content, for every file but the images."""
        makers: _Makers = {}
        if None not in self.shares:
            images = [
                replace(image, file_name=f"{annotator}/{image.file_name}")
                for annotator, share in self.shares.items()
                for image in share.pictures
            ]
            whole = replace(next(iter(self.shares.values())), pictures=images)
            makers[folder.request] = partial(_coco, whole)
            makers[folder.readme] = partial(
                instructions.for_team, list(map(str, self.shares)), self.guide
            )
        for annotator, share in self.shares.items():
            makers |= self._share_makers(folder.share(annotator), share, annotator)
        return makers

    def _share_makers(self, folder: RoundFolder, share: Document, annotator: str | None) -> _Makers:
        editors, round_name = editors_for(self.editor), self.folder.path.name
        extras = {editor.extra for editor in editors}
        makers: dict[str, Callable[[], str | bytes]] = {}

        def beside_each(suffix: str, text: Callable[[ImageLabels, Document], str]) -> None:
            for image in share.pictures:
                makers[stem(image.file_name) + suffix] = partial(text, image, share)
            makers["classes.txt"] = lambda: "".join(f"{name}\n" for name in share.classes)

        makers[folder.request.name] = partial(_coco, share, "polygons" in extras)
        if "labelme" in extras:
            beside_each(".json", labelme.text)
        if "voc" in extras:
            beside_each(".xml", voc.text)
        if "label-studio" in extras:
            served = f"{round_name}/{annotator}" if annotator else round_name
            makers["tasks.json"] = partial(label_studio.tasks_text, share, served)
            makers["label-config.xml"] = partial(label_studio.config_text, share.classes)
        if "cvat" in extras:
            makers["cvat-upload.zip"] = partial(_cvat_zip, share, folder.path)
        # Last, so that a change of editor that was cut short is noticed again.
        makers[folder.readme.name] = partial(
            instructions.for_annotator, share, editors, round_name, self.guide
        )
        return {folder.path / name: make for name, make in makers.items()}


def save_image(path: Path, image: Array) -> None:
    """With no EXIF. The name's ending chooses the format."""
    from PIL import Image  # slow to import, and `isa status` needs none

    with replacing(path) as draft:
        Image.fromarray(image).save(draft, quality=95, subsampling=0)


def _coco(request: Document, polygons: bool = False) -> str:
    return "".join(coco.lines(request, polygons))


def _cvat_zip(request: Document, folder: Path) -> bytes:
    with zipfile.ZipFile(buffer := io.BytesIO(), "w") as archive:
        archive.writestr("annotations/instances_default.json", _coco(request))
        for image in request.pictures:
            archive.write(folder / image.file_name, f"images/default/{image.file_name}")
    return buffer.getvalue()


def _as_bytes(content: str | bytes) -> bytes:
    return content.encode() if isinstance(content, str) else content
