"""A session's settings, and the `isa.toml` that holds them."""

import math
import re
import textwrap
import tomllib
from difflib import get_close_matches
from fractions import Fraction
from pathlib import Path
from typing import Annotated, Any, Literal

from pydantic import (
    BaseModel,
    BeforeValidator,
    ConfigDict,
    Field,
    ValidationError,
    ValidationInfo,
    field_validator,
    model_validator,
)

from exchange.editors import ANY, EDITORS, check_editor
from exchange.errors import IsaError
from exchange.files import write_whole
from exchange.names import class_key

DEFAULT_MODEL = "facebook/detr-resnet-50"
DEFAULT_TARGET = 0.95
ROUND_LIMIT = 200
POSTER_STRATEGIES = ("iterative", "two-stage")


def check_budget(value: object) -> str:
    text = "".join(str(value).split())
    share = re.fullmatch(r"\d{1,3}(\.\d{1,9})?%", text) and 0 < float(text[:-1]) <= 100
    if not share and not (re.fullmatch(r"\d{1,9}", text) and int(text) > 0):
        raise ValueError(f"{value!r} is neither a share such as 15% nor a frame count such as 200")
    return text


def check_batch_size(value: object) -> str:
    return "auto" if str(value).strip().lower() == "auto" else check_budget(value)


def check_size(value: object) -> str:
    text = " ".join(str(value).split())
    if text.lower() != "auto":
        _bytes_in(text)
    return text


def _bytes_in(text: str) -> int:
    found = re.fullmatch(r"(\d{1,9}(?:\.\d{1,9})?) ?([KMGT])(I?)B?", text.upper())
    if not found:
        raise ValueError(f'{text!r} is neither a size with its unit, such as "50 GB", nor "auto"')
    return int(Fraction(found[1]) * (1024 if found[3] else 1000) ** (1 + "KMGT".index(found[2])))


def check_cluster(value: object) -> str:
    text = str(value).strip()
    if text.lower() in ("", "none", "local", "auto"):
        return text.lower() or "none"
    if not re.fullmatch(r"([\w.-]+|\[[\da-fA-F:]+\]):\d{1,5}", text):
        raise ValueError(
            f"{value!r} is not none, local, auto, or the HOST:PORT that `ray start --head` prints"
        )
    return text


def count_of(amount: str, frames: int) -> int:
    """How many of the `frames` a share such as "15%" or a count is."""
    if amount.endswith("%"):
        return max(1, math.floor(Fraction(amount[:-1]) * frames / 100))
    return min(frames, int(amount))


def check_target(value: object) -> float:
    """0.95 and "95%" are one target, and 0 is none."""
    text = "".join(str(value).split())
    if re.fullmatch(r"\d{0,3}\.?\d{1,9}%?", text):
        target = float(Fraction(text.removesuffix("%")) / (100 if text.endswith("%") else 1))
        if target < 1:
            return target
    raise ValueError(f"{value!r} is not an F1 under 1, such as 0.95 or 95%")


def check_annotators(value: object) -> tuple[str, ...]:
    """Each name becomes a folder, on any file system."""
    if not isinstance(value, str | list | tuple):
        raise ValueError(f"{value!r} is not a list of names")
    listed = value.split(",") if isinstance(value, str) else value
    names = tuple(filter(None, (str(name).strip() for name in listed)))
    for number, name in enumerate(names):
        usable = re.fullmatch(r"[^\W_]([\w @.'-]{0,58}\w)?", name)
        if not usable or name.lower() in ("done", "done.txt", "readme.txt", "request.json"):
            raise ValueError(f"{name!r} cannot be a folder's name. Use letters and digits")
        if class_key(name) in map(class_key, names[:number]):
            raise ValueError(f"{name!r} is named twice")
    return names


class _Section(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True, allow_inf_nan=False)


class AssistantSettings(_Section):
    score_threshold: float = Field(
        default=0.85,
        gt=0,
        lt=1,
        description="Boxes under this score are dropped (the paper's tau_s). "
        "Once frames are reviewed, it is calibrated on them instead.",
    )
    min_tubelet_frames: int = Field(
        default=5, ge=1, description="Tubelets with fewer boxes are dropped (the paper's tau_t)."
    )
    tracker_iou: float = Field(
        default=0.3,
        ge=0,
        le=1,
        description="The Siamese tracker stops when its box overlaps the one "
        "in the frame before by less than this (the paper's tau_iou).",
    )


class TrainingSettings(_Section):
    steps: int = Field(
        default=200, ge=10, description="Steps of a head or of the detector, each time it retrains."
    )
    batch: int = Field(
        default=8,
        ge=1,
        le=1024,
        description='Pictures in a step, where `train` is "full". If memory runs out, fewer go '
        "through at a time.",
    )
    learning_rate: float = Field(
        default=0, ge=0, le=1, description='Where `train` is "full". 0 is the detector\'s own.'
    )
    self_training_iterations: int = Field(
        default=3,
        ge=0,
        description="The most iterations of self-training. It stops once labels settle.",
    )


class Settings(_Section):
    budget: Annotated[str, BeforeValidator(check_budget)] = Field(
        default="100%",
        description='The most frames ever asked for: a share ("15%") or a count (200). '
        "Raise it to go on with a session that it has ended.",
    )
    target: Annotated[float, BeforeValidator(check_target)] = Field(
        default=DEFAULT_TARGET,
        description="The session ends when the lower bound on the F1 of the unreviewed labels "
        "reaches this. Raise it to go on. 0 is no target: the whole budget is used.",
    )
    strategy: Literal["adaptive", "even", "hierarchical", "iterative", "two-stage"] = Field(
        default="adaptive",
        description='How key frames are chosen: "adaptive" asks where the labels are in doubt; '
        '"even" spreads the budget evenly; "hierarchical" is the schedule of Le et al.; '
        '"iterative" and "two-stage" are the batches of Adhikari and Huttunen.',
    )
    order: Literal["original", "shuffled", "sorted"] = Field(
        default="shuffled",
        description='For "iterative" and "two-stage": "original", "shuffled", or "sorted" with '
        "the most predicted objects first.",
    )
    batch_size: Annotated[str, BeforeValidator(check_batch_size)] = Field(
        default="auto",
        description='The most frames in a round, as a share or a count. "auto" is 50 for '
        '"iterative", 6% for the first of "two-stage", and otherwise lets rounds grow up to '
        f"{ROUND_LIMIT} for each annotator.",
    )
    train: Literal["head", "full"] = Field(
        default="head",
        description='What is retrained: a small "head" in seconds, or the "full" detector, which '
        "wants a GPU.",
    )
    train_on: Literal["all", "newest"] = Field(
        default="all", description='"all" the reviewed frames, or those of the "newest" round.'
    )
    tracker: Literal["features", "sam2"] = Field(
        default="features",
        description='What carries corrections between frames: detections and cached "features", '
        'or also "sam2", which wants a GPU.',
    )
    tracker_model: str = Field(
        default="facebook/sam2.1-hiera-tiny",
        min_length=1,
        description='For "sam2": a Hugging Face name or a folder.',
    )
    editor: Annotated[str, BeforeValidator(check_editor)] = Field(
        default=ANY,
        description=f'Whose files and steps a round\'s folder has: {", ".join(EDITORS)}, or "any" '
        "for labelme, X-AnyLabeling, CVAT, makesense and FiftyOne at once.",
    )
    annotators: Annotated[tuple[str, ...], BeforeValidator(check_annotators)] = Field(
        default=(), description="Names. Each new round is split into a folder for each of them."
    )
    model: str = Field(
        default=DEFAULT_MODEL,
        min_length=1,
        description="The pretrained detector: a Hugging Face or torchvision name, a folder, a file "
        "of weights, or an exported model. Changing it scans the footage again.",
    )
    max_side: int = Field(
        default=1344,
        ge=64,
        le=8192,
        description="Longer frames are shrunk to this many pixels for the detector. "
        "Changing it scans the footage again.",
    )
    tiles: int = Field(
        default=1,
        ge=1,
        le=8,
        description="For small objects in large frames: instead of being shrunk, a frame is cut "
        "into up to this many tiles across, each of `max_side`. "
        "Changing it scans the footage again.",
    )
    cache_limit: Annotated[str, BeforeValidator(check_size)] = Field(
        default="auto",
        description='The most that cached features take on disk, such as "50 GB". "auto" is 20 GB, '
        "or half the free disk if that is less. Frames that do not fit are scanned when needed.",
    )
    cluster: Annotated[str, BeforeValidator(check_cluster)] = Field(
        default="none",
        description='Spread the work with Ray: "local" over this machine, "HOST:PORT" over a '
        'running cluster, or "auto" over the one that this machine is part of. "none" is off.',
    )
    device: str = Field(default="auto", description='"auto", "cpu", "cuda", "cuda:N" or "mps".')
    seed: int = Field(
        default=0, ge=0, lt=2**32, description="Seeds the training and the random frames."
    )
    auto_submit: float = Field(
        default=0,
        ge=0,
        description="Hand in an edited request.json after this many quiet seconds, for "
        "editors that save once. 0 is off.",
    )
    scan_interval: float = Field(
        default=2,
        gt=0,
        le=3600,
        description="Seconds between looks at the exchange folder when it sends no events.",
    )
    assistant: AssistantSettings = Field(
        default_factory=AssistantSettings, description="The Labeling Assistant."
    )
    training: TrainingSettings = Field(
        default_factory=TrainingSettings, description="The model that adapts to the footage."
    )

    @model_validator(mode="before")
    @classmethod
    def _implied(cls, values: dict[str, Any]) -> dict[str, Any]:
        """A budget alone is used up, and the papers' schedules run to their end."""
        if "order" in values:
            values = {"strategy": "iterative"} | values
        has_an_end = "budget" in values or values.get("strategy") in (
            "hierarchical",
            *POSTER_STRATEGIES,
        )
        return {"target": 0} | values if has_an_end else values

    @field_validator("tiles")
    @classmethod
    def _suits_the_training(cls, tiles: int, info: ValidationInfo) -> int:
        if tiles > 1 and info.data.get("train") == "full":
            raise ValueError(
                "the whole detector trains on whole frames, so raise `max_side` instead"
            )
        return tiles

    @property
    def cache_bytes(self) -> int | None:
        return None if self.cache_limit.lower() == "auto" else _bytes_in(self.cache_limit)

    @property
    def labels_first(self) -> bool:
        """Whether the first request waits for every frame's labels, as in the papers."""
        is_sorted = self.strategy in POSTER_STRATEGIES and self.order == "sorted"
        return self.strategy == "hierarchical" or is_sorted

    def budget_frames(self, frames: int) -> int:
        return count_of(self.budget, frames)

    def batch_frames(self, frames: int) -> int | None:
        """The most in a round. None for the poster's strategies, which have sizes of their own."""
        if self.batch_size != "auto":
            return count_of(self.batch_size, frames)
        people = max(1, len(self.annotators))
        return None if self.strategy in POSTER_STRATEGIES else ROUND_LIMIT * people

    def goal(self, frames: int) -> str:
        """Goes on from "It ends"."""
        budget = f"after {self.budget_frames(frames)} frame(s)"
        if not self.target:
            return budget
        target = f"when the lower bound on F1 reaches {self.target}"
        return f"{target}, or {budget}" if self.budget_frames(frames) < frames else target


def make_settings(values: dict[str, Any], where: str = "Settings") -> Settings:
    try:
        return Settings.model_validate(values)
    except ValidationError as error:
        first = error.errors()[0]
        key = ".".join(map(str, first["loc"]))
        if first["type"] == "extra_forbidden":
            raise IsaError(f"{where}: `{key}` is not a setting. {_guess(key)}") from error
        cause = first["msg"].removeprefix("Value error, ")
        raise IsaError(f"{where}: `{key}` is wrong: {cause}. Correct it.") from error


def _guess(key: str) -> str:
    """A line that is added at the file's end lands in its last section."""
    homes = dict.fromkeys(Settings.model_fields, "above the first [section]")
    for name, section in (("assistant", AssistantSettings), ("training", TrainingSettings)):
        homes |= dict.fromkeys(section.model_fields, f"under [{name}]")
    for near in get_close_matches(key.rpartition(".")[2].lower(), homes, 1):
        return f"If `{near}` is meant, it goes {homes[near]}."
    return "Check its spelling, or remove it."


def read_settings(path: Path, given: dict[str, Any]) -> Settings:
    try:
        values = tomllib.loads(path.read_text(encoding="utf-8-sig"))
    except FileNotFoundError as error:
        raise IsaError(f"{path}: missing. Put it back; an empty file means defaults.") from error
    except (tomllib.TOMLDecodeError, UnicodeDecodeError) as error:
        raise IsaError(
            f"{path}: not valid TOML ({error}). Correct it, with text values in quotes, "
            "and save it as UTF-8."
        ) from error
    return make_settings(values | given, str(path))


def write_settings(path: Path, settings: Settings) -> None:
    lines = ["# Settings of this isa session. Safe to edit: the next step reads them.", ""]
    write_whole(path, "\n".join([*lines, *_lines(settings)]).encode())


def _lines(section: BaseModel) -> list[str]:
    import tomlkit  # slow to import, and only `init` writes

    lines = []
    for name, field in type(section).model_fields.items():
        lines += [f"# {line}" for line in textwrap.wrap(str(field.description), 78)]
        value = getattr(section, name)
        if isinstance(value, BaseModel):
            lines += [f"[{name}]", "", *_lines(value)]
        else:
            lines.append(tomlkit.dumps({name: value}))
    return lines
