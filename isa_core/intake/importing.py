"""`import`: starting from labels that people already have."""

from dataclasses import dataclass
from pathlib import Path

from exchange import limits, returns
from exchange.errors import BadFile, IsaError
from exchange.parcel import Parcel
from isa_core.intake.doubts import is_blank, name_frames
from isa_core.intake.finding import Finder
from isa_core.intake.reading import Listing, UnknownClass, read_listings
from isa_core.intake.statements import merge
from isa_core.intake.storing import name_of, store
from isa_core.progress import Progress
from isa_core.store.records import Empty, Role, Sender
from isa_core.store.workspace import Workspace

_LEAST_SCORE = 0.5


@dataclass(frozen=True)
class Importer:
    workspace: Workspace
    progress: Progress
    reviewed: bool
    source: str | None = None
    first_frame: int | None = None
    empty: Empty | None = None
    skip_unknown: bool = False
    overrule: bool = False
    min_score: float | None = None

    def run(self, path: Path) -> None:
        """The whole file or folder goes in, or nothing does."""
        try:
            parcel = Parcel.read(path, limits.MAX_IMPORT_BYTES)
            members = returns.parse(parcel, limits.MAX_IMPORT_BYTES).members
            listings = self._read(members)
            # An export of ours says which frames no person has seen.
            ours = [
                self.reviewed and one.picture.origin not in ("model", "none") for one in listings
            ]
            checked = self._checked([one for one, own in zip(listings, ours, strict=True) if own])
            rough = _likely([one for one, own in zip(listings, ours, strict=True) if not own])
            parts: dict[Role, list[Listing]] = {"proposals": rough, "import": checked}
            statements = {
                role: merge(part, [one.picture.annotator for one in part], {}, self.workspace)
                for role, part in parts.items()
                if part
            }
            if not statements:
                raise BadFile("it has no boxes for any frame of this session. Check the file.")
        except UnknownClass as error:
            remedy = "Then import it again. Or leave such boxes out with --skip-unknown."
            raise IsaError(f"{path}: {error}\n{remedy}") from error
        except BadFile as error:
            raise IsaError(f"{path}: {error}") from error
        sender = Sender(name_of(path, self.workspace), overrules=self.overrule)
        for role, said in statements.items():
            frames = store(self.workspace, parcel, sender, role, said)
            kind = "reviewed" if role == "import" else "proposals"
            known = len({key for key, _ in said}) - frames
            before = f" {known} more were imported before." if known else ""
            self.progress.say(f"Imported {frames} frame(s) from {path} as {kind}.{before}")
        self._report_losses(members, listings, [*rough, *checked])

    def _read(self, members: list[returns.Member]) -> list[Listing]:
        workspace, classes = self.workspace, self.workspace.classes()
        if len(classes.names) > 1 and any(
            m.document.numbered and m.document.classes for m in members
        ):
            raise BadFile(
                "it gives classes by number, with no list of their names. Put a classes.txt "
                "beside the labels, with one name to a line."
            )
        finder = Finder(workspace.clips, self.source, self.first_frame, self.skip_unknown)
        finder.prepare(members)
        return read_listings(members, finder.locate, workspace, classes, self.skip_unknown)

    def _checked(self, listings: list[Listing]) -> list[Listing]:
        blank = [one for one in listings if is_blank(one) and not len(one.picture.boxes)]
        if blank and self.empty is None:
            raise BadFile(
                f"it has no boxes on {name_frames(blank, self.workspace)}, and cannot say whether "
                "anyone looked at them. Add --empty confirm if they are empty, or --empty skip "
                "to leave them unreviewed."
            )
        skipped = set(map(id, blank)) if self.empty == "skip" else set()
        return [one for one in listings if id(one) not in skipped]

    def _report_losses(
        self, members: list[returns.Member], listings: list[Listing], used: list[Listing]
    ) -> None:
        pictures = [picture for member in members for picture in member.document.pictures]
        boxes = sum(len(one.picture.boxes) for one in listings) - sum(
            len(one.boxes) for one in used
        )
        shapes = sum(len(member.document.other_shapes) for member in members)
        for count, what in (
            (len(pictures) - len(listings), "picture(s) that are not in the footage"),
            (boxes, "box(es) of other classes, repeated, off the picture or scored under 0.5"),
            (shapes, "shape(s) with no box around them, such as points and lines"),
        ):
            if count:
                self.progress.say(f"Left out {count} {what}.")


def _likely(listings: list[Listing]) -> list[Listing]:
    """A detector's output goes down to scores that nobody would want proposed."""
    kept = (one._replace(boxes=one.boxes[one.boxes.score >= _LEAST_SCORE]) for one in listings)
    return [one for one in kept if len(one.boxes)]
