"""A file's bytes as text, JSON or XML. Each is parsed once, whichever formats look at it."""

import json
import re
from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import cached_property
from itertools import chain
from pathlib import PurePosixPath
from typing import Any
from xml.etree.ElementTree import Element, ParseError, fromstring

from pydantic_core import from_json

from exchange.clutter import companion_folders
from exchange.errors import BadFile
from exchange.limits import MAX_NESTING

_AGAIN = "Save or copy the file again, or mend it there."
_TOO_DEEP = f"it is nested too deeply: the limit is {MAX_NESTING} levels. Export it again."


@dataclass(frozen=True)
class LabelFile:
    path: PurePosixPath
    """Within its zip, or its bare name."""
    content: bytes
    companions: Mapping[PurePosixPath, "LabelFile"] = field(default_factory=dict)

    def companion(self, *names: str) -> "LabelFile | None":
        """The nearest with one of these names."""
        places = (folder / name for folder in companion_folders(self.path) for name in names)
        return next((self.companions[place] for place in places if place in self.companions), None)

    @cached_property
    def text(self) -> str:
        try:
            return self.content.decode(json.detect_encoding(self.content))
        except UnicodeDecodeError as error:
            raise BadFile(
                "it is not text in UTF-8, or is cut off. Save it again, in UTF-8."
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
                raise BadFile(_TOO_DEEP) from error
            raise BadFile(f"the JSON is cut off or invalid ({error}). {_AGAIN}") from error

    @cached_property
    def xml(self) -> Element | None:
        """None if it does not begin as XML does."""
        if not self.first_line.startswith("<"):
            return None
        text = self.text.lstrip()
        if "<!DOCTYPE" in text:  # the one place where entities can be declared
            raise BadFile("the XML has a DOCTYPE, and entities are never expanded. Remove it.")
        if "<![CDATA[" not in text:  # makesense writes names such as R&D as they are
            text = re.sub(r"&(?![\w#]+;)", "&amp;", text)
        try:
            level = [root := fromstring(text)]
        except ParseError as error:
            raise BadFile(f"the XML is cut off or invalid ({error}). {_AGAIN}") from error
        for _ in range(MAX_NESTING):
            level = list(chain.from_iterable(level))
        if level:
            raise BadFile(_TOO_DEEP)
        return root
