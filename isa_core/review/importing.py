"""`import`: starting from labels that people already have."""

from collections import Counter
from dataclasses import dataclass, replace
from pathlib import Path, PurePosixPath

from exchange import limits, returns
from exchange.boxes import Boxes
from exchange.errors import BadFile, IsaError
from exchange.names import name_key, stem, without_roboflow
from exchange.places import Place, distinctive
from exchange.submission import Submission
from exchange.words import counted, listed
from isa_core.media.clip import FrameKey
from isa_core.progress import Progress
from isa_core.review.frame_finder import FrameFinder
from isa_core.review.notices import by_cause
from isa_core.review.parsing import Listing, UnknownClass, merge, read_listings
from isa_core.review.plausibility import is_blank
from isa_core.review.storing import name_of, store
from isa_core.review.validation import SubmissionValidator, Validated
from isa_core.store.edits import same
from isa_core.store.records import AnswerContext, Empty, Role, Sender
from isa_core.store.state import SessionState
from isa_core.store.workspace import Workspace

_MIN_SCORE = 0.5
_FILES_NAMED = 20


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

    def __post_init__(self) -> None:
        if self.min_score is not None and not 0 <= self.min_score <= 1:
            raise IsaError(f"The minimum score is {self.min_score}. Give a number from 0 to 1.")

    def run(self, path: Path) -> None:
        """Imports the whole file or folder, or nothing."""
        finder = FrameFinder(self.workspace, self.source, self.first_frame, self.skip_unknown)
        sender = Sender(name_of(path, self.workspace), overrules=self.overrule)
        try:
            submission = Submission.read(path, limits.MAX_IMPORT_BYTES)
            contents = returns.parse(submission, limits.MAX_IMPORT_BYTES)
            unlabelled = _unlabelled(contents) if self.reviewed else []
            background = unlabelled if self.empty == "confirm" else []
            listings = self._read(contents.members, background, finder)
            # An export of ours says which frames no person has seen.
            is_edited = self.reviewed and any(one.image.origin == "model" for one in listings)
            if is_edited and self._took_fixes(submission, listings, sender):
                return
            ours = [self.reviewed and one.image.origin not in ("model", "none") for one in listings]
            if self.min_score is not None and self.reviewed and all(ours):
                raise BadFile("--min-score is for proposals, and it has none.", "Leave that out.")
            reviewed = [one for one, own in zip(listings, ours, strict=True) if own]
            proposed = [
                self._thresholded(one) for one, own in zip(listings, ours, strict=True) if not own
            ]
            parts: dict[Role, list[Listing]] = {
                "proposals": [one for one in proposed if len(one.boxes)],
                "import": self._without_blanks(reviewed, len(unlabelled)),
            }
            dropped = Counter[str]()
            for one in (*reviewed, *proposed):
                dropped.update(one.skipped)
            annotations = {
                role: merge(part, [one.image.annotator for one in part], self.workspace)
                for role, part in parts.items()
                if part
            }
            if not annotations:
                raise self._no_boxes(dropped, finder.skipped)
        except UnknownClass as error:
            remedy = "Then import it again. Or leave such boxes out with --skip-unknown."
            raise IsaError(f"{path}: {error}\n{remedy}") from error
        except BadFile as error:
            raise IsaError(f"{path}: {error}") from error
        state = self.workspace.state()
        for role, part in annotations.items():
            result = Validated(part, contexts={key: _context(key, state) for key, _ in part})
            frames = store(self.workspace, submission, sender, role, result).frames
            kind = "reviewed" if role == "import" else "proposals"
            known = len({key for key, _ in part}) - frames
            before = f" Skipped {counted(known, 'frame')} imported before." if known else ""
            self.progress.say(f"Imported {counted(frames, 'frame')} from {path} as {kind}.{before}")
        finder.skipped["no boxes, left unreviewed"] = len(reviewed) - len(parts["import"])
        self._report(contents, dropped, finder.skipped, parts["import"])
        if unlabelled and self.empty is None:
            self.progress.say(
                f"Left {counted(len(unlabelled), 'image')} with no label file unreviewed. YOLO "
                "takes those for empty: if they are, import again with --empty confirm."
            )

    def _took_fixes(self, submission: Submission, listings: list[Listing], sender: Sender) -> bool:
        """If it is an export of this very session, as `submit` does. False for any other file."""
        validator = SubmissionValidator(self.workspace, self.workspace.state(), set())
        if not validator.reader.is_own_export(listings):
            return False
        found = validator.reader.fixes(listings, sender.sent_as)
        result = validator.validated(found.listings, submission, sender._replace(empty=self.empty))
        result = result._replace(regroupings=found.regroupings)
        notes = store(self.workspace, submission, sender, "return", result).notes
        for note in notes or [
            f"{sender.sent_as} is an export of this session, and holds nothing new."
        ]:
            self.progress.say(note)
        return True

    def _read(
        self, members: list[returns.Member], background: list[returns.Member], finder: FrameFinder
    ) -> list[Listing]:
        workspace, classes = self.workspace, self.workspace.classes()
        for document in (member.document for member in members):
            if len(classes.live()) > 1 and document.numbered and document.classes:
                raise BadFile(
                    "it gives classes by number, with no list of their names.",
                    "Put a classes.txt with one name to a line, or a YAML file with `names`, "
                    "beside the labels.",
                )
            for timeline in document.timelines:
                if timeline.ambiguity and self.reviewed and self.empty != "skip":
                    raise timeline.ambiguity
        members = finder.prepare(members, approximate=not self.reviewed)
        listings = read_listings(members, finder.locate, workspace, classes, self.skip_unknown)
        _check_duplicates(listings, workspace)
        taken = {one.key for one in listings}
        empty = read_listings(background, finder.by_own_name, workspace, classes)
        return listings + [one for one in empty if one.key not in taken]

    def _without_blanks(self, listings: list[Listing], unlabelled: int) -> list[Listing]:
        blank = [one for one in listings if is_blank(one) and not len(one.image.boxes)]
        if blank and self.empty is None:
            frames = self.workspace.name_frames([one.key for one in blank])
            more = f" and no label file for {counted(unlabelled, 'image')}," if unlabelled else ""
            raise BadFile(
                f"it has no boxes on {frames},{more} and cannot say whether anyone looked at them.",
                "Add --empty confirm if they are empty, or --empty skip to leave them unreviewed.",
            )
        skipped = set(map(id, blank)) if self.empty == "skip" else set()
        return [one for one in listings if id(one) not in skipped]

    @property
    def _threshold(self) -> float:
        return _MIN_SCORE if self.min_score is None else self.min_score

    @property
    def _low_score(self) -> str:
        return f"scored under {self._threshold:g}"

    def _thresholded(self, listing: Listing) -> Listing:
        """A detector's output includes scores too low to be worth proposing."""
        boxes = listing.boxes[listing.boxes.score >= self._threshold]
        skipped = {**listing.skipped, self._low_score: len(listing.boxes) - len(boxes)}
        return listing._replace(boxes=boxes, skipped=skipped)

    def _no_boxes(self, boxes: Counter[str], images: Counter[str]) -> BadFile:
        skipped = " and ".join(filter(None, (by_cause(images, "image"), by_cause(boxes, "box"))))
        after = f" after skipping {skipped}" if skipped else ""
        remedy = "Lower --min-score." if boxes[self._low_score] else "Check the file."
        return BadFile(f"it has no boxes for any frame of this session{after}.", remedy)

    def _report(
        self,
        contents: returns.Contents,
        dropped: Counter[str],
        images: Counter[str],
        checked: list[Listing],
    ) -> None:
        shapes = sum(len(member.document.other_shapes) for member in contents.members)
        files = [f"{path} ({cause})" for path, cause in contents.unread.items()]
        for skipped in (
            by_cause(images, "image"),
            by_cause(dropped, "box"),
            by_cause({"no area, such as points and lines": shapes}, "shape"),
            listed(files, _FILES_NAMED),
        ):
            if skipped:
                self.progress.say(f"Skipped {skipped}.")
        if regions := sum(int(one.boxes.ignore.sum()) for one in checked):
            self.progress.say(
                f"It has {counted(regions, 'ignore region')} (iscrowd, difficult, or 0 in MOT's "
                "seventh column), which nothing is trained on."
            )


def _context(key: FrameKey, state: SessionState) -> AnswerContext:
    """A frame that waits in a round is answered by an import too."""
    request = state.history.latest.get(key)
    is_first = request and not request.was_reviewed
    return AnswerContext(request if is_first else None, state.history.amendments.scope(key.clip))


def _unlabelled(contents: returns.Contents) -> list[returns.Member]:
    """An empty label file for each image of a YOLO data set that has none."""
    folders: dict[tuple[str, ...], returns.Member] = {}
    names = {(distinctive(path.parent.parts), name_key(path.stem)) for path in contents.unread}
    for member in contents.members:
        if member.document.unlisted_are_empty:
            folders.setdefault(folder := distinctive(member.path.parent.parts), member)
            names.add((folder, name_key(member.path.stem)))
    found = []
    for image in contents.images:
        like = folders.get(folder := distinctive(image.parent.parts))
        if like and (folder, name_key(image.stem)) not in names and _pairs(like.path, image):
            blank = replace(like.document.pictures[0], file_name=str(image), boxes=Boxes.of())
            document = replace(like.document, pictures=[blank])
            found.append(like._replace(path=image, document=document))
    return found


def _pairs(label: PurePosixPath, image: PurePosixPath) -> bool:
    """Labels lie beside their images, or under `labels` where those are under `images`."""
    swapped = ["images" if part == "labels" else part for part in label.parent.parts]
    return image.parent in (label.parent, PurePosixPath(*swapped))


def _check_duplicates(listings: list[Listing], workspace: Workspace) -> None:
    """Two different names or folders for one frame are not two versions of its labels."""
    first: dict[object, Listing] = {}
    for one in listings:
        other = first.setdefault((one.key, one.image.annotator), one)
        names = [(x.member.path, x.image.file_name) for x in (one, other)]
        if names[0] == names[1] or same(one.boxes, other.boxes):
            continue
        both = " and ".join(
            name if name == str(path) else f"{name} in {path}" for path, name in reversed(names)
        )
        if without_roboflow(bare := stem(one.image.file_name)) != bare:
            remedy = "Roboflow augmented the image. Export a version with no augmentation."
        elif Place.of(one.image, one.member) != Place.of(other.image, other.member):
            remedy = "They may be of different footage. Import only the part that is of this."
        else:
            remedy = "Keep one version of it."
        raise BadFile(
            f"it lists {workspace.token(one.key)} twice, with different boxes: as {both}.", remedy
        )
