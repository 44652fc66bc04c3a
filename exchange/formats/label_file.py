"""A file's bytes as text, JSON or XML. Each is parsed once, whichever formats look at it."""

import json
import re
from collections.abc import Callable, Hashable
from dataclasses import dataclass, field
from functools import cached_property
from itertools import chain
from pathlib import PurePosixPath
from typing import Any, TypeVar, cast
from xml.etree.ElementTree import Element, ParseError, fromstring

from pydantic_core import from_json

from exchange import companions
from exchange.errors import BadFile
from exchange.limits import MAX_NESTING

T = TypeVar("T")

_AGAIN = "Save or copy the file again, or fix it by hand."
_TOO_DEEP = f"it is nested too deeply: the limit is {MAX_NESTING} levels.", "Export it again."


class FileSet:
    """All the files of a submission. How one is read may depend on the others."""

    def __init__(self) -> None:
        self.labels: list[LabelFile] = []
        self.class_lists: dict[PurePosixPath, list[LabelFile]] = {}
        """By folder."""
        self._others: dict[tuple[PurePosixPath, str], LabelFile] = {}
        self._rounds: set[PurePosixPath] = set()
        self._known: dict[Hashable, Any] = {}

    def add(self, path: PurePosixPath, content: bytes, holds_labels: bool) -> None:
        file = LabelFile(path, content, self)
        if path.name == companions.REQUEST:
            self._rounds.add(path.parent)
        if holds_labels:
            self.labels.append(file)
        elif companions.is_class_list(path, content):
            self.class_lists.setdefault(path.parent, []).append(file)
        else:
            self._others[path.parent, path.name.lower()] = file

    def cached(self, work: Callable[..., T], *arguments: Hashable) -> T:
        """`work(self, *arguments)`, computed once for the thousands of files that may need it."""
        if (key := (work, *arguments)) not in self._known:
            self._known[key] = work(self, *arguments)
        return cast(T, self._known[key])

    def nearest(self, folder: PurePosixPath, name: str) -> "LabelFile | None":
        places = ((above, name) for above in self._upwards(folder))
        return next((self._others[place] for place in places if place in self._others), None)

    def lists_for(self, folder: PurePosixPath) -> list["LabelFile"]:
        """The nearest class lists above a folder, or else those that belong to no other labels."""
        *_, top = folders = self._upwards(folder)
        for above in folders:
            if above in self.class_lists:
                return self.class_lists[above]
        taken = self.cached(FileSet._above_labels)
        return [
            file
            for home, files in self.class_lists.items()
            if home not in taken and self._upwards(home)[-1] == top
            for file in files
        ]

    def _above_labels(self) -> set[PurePosixPath]:
        folders = {file.path.parent for file in self.labels}
        return {above for folder in folders for above in (folder, *folder.parents)}

    def _upwards(self, folder: PurePosixPath) -> list[PurePosixPath]:
        return list(companions.upwards(folder, self._rounds.__contains__))


@dataclass(frozen=True)
class LabelFile:
    path: PurePosixPath
    """Within its archive, or its bare name."""
    content: bytes
    submitted: FileSet = field(default_factory=FileSet)

    def companion(self, name: str) -> "LabelFile | None":
        """The nearest with this name, beside the file or above it."""
        return self.submitted.cached(FileSet.nearest, self.path.parent, name)

    @cached_property
    def text(self) -> str:
        try:
            return self.content.decode(json.detect_encoding(self.content))
        except UnicodeDecodeError as error:
            raise BadFile(
                "it is not text in UTF-8, or is cut off.", "Save it again, in UTF-8."
            ) from error

    @cached_property
    def lines(self) -> list[str]:
        """Stripped, and without blank ones at the end."""
        return [line.strip() for line in self.text.rstrip().splitlines()]

    @cached_property
    def first_line(self) -> str:
        """The first that is not blank, or the start of it."""
        return next(iter(self.text.lstrip()[:4096].splitlines()), "")

    @cached_property
    def json(self) -> Any:
        """None if it does not begin as JSON does."""
        if not re.match(r'\s*(\{|\[\s*([\[\]{"]|$))', self.text):
            return None
        try:
            return from_json(self.text)
        except ValueError as error:
            if "recursion limit" in str(error):
                raise BadFile(*_TOO_DEEP) from error
            raise BadFile(f"the JSON is cut off or invalid ({error}).", _AGAIN) from error

    @cached_property
    def xml(self) -> Element | None:
        """None if it does not begin as XML does."""
        if not self.first_line.startswith("<"):
            return None
        text = self.text.lstrip()
        if "<!DOCTYPE" in text:  # the one place where entities can be declared
            raise BadFile("the XML has a DOCTYPE, and entities are never expanded.", "Remove it.")
        if "<![CDATA[" not in text:  # makesense writes names such as R&D as they are
            text = re.sub(r"&(?![\w#]+;)", "&amp;", text)
        try:
            level = [root := fromstring(text)]
        except ParseError as error:
            raise BadFile(f"the XML is cut off or invalid ({error}).", _AGAIN) from error
        for _ in range(MAX_NESTING):
            level = list(chain.from_iterable(level))
        if level:
            raise BadFile(*_TOO_DEEP)
        return root
