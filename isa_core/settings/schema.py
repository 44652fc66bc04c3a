"""The settings of a session, with their defaults and limits."""

from difflib import get_close_matches
from typing import Annotated, Any, Literal, get_args

from pydantic import (
    BaseModel,
    BeforeValidator,
    ConfigDict,
    Field,
    ValidationError,
    ValidationInfo,
    ValidatorFunctionWrapHandler,
    field_validator,
)

from exchange.editors import ANY, EDITORS, check_editor
from exchange.errors import IsaError
from exchange.words import counted
from isa_core.settings.values import (
    AUTO,
    bytes_in,
    check_annotators,
    check_batch_size,
    check_budget,
    check_cluster,
    check_size,
    check_target,
    count_of,
)

DEFAULT_MODEL = "facebook/detr-resnet-50"
ROUND_LIMIT = 200
BATCH_STRATEGIES = ("iterative", "two-stage")


class _Section(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True, allow_inf_nan=False)

    @field_validator("*", mode="wrap")
    @classmethod
    def _reject_true(cls, value: object, validate: ValidatorFunctionWrapHandler) -> object:
        """pydantic would accept `true` as the number 1."""
        valid = validate(value)
        if value is True:
            raise ValueError("it takes a value, not true or false")
        return valid


class AssistantSettings(_Section):
    score_threshold: float = Field(
        default=0.85,
        ge=1e-6,
        lt=1,
        description="Detections under this score are dropped (tau_s in Le et al.). "
        "Once frames are reviewed, the threshold is fitted on them instead.",
    )
    min_tubelet_frames: int = Field(
        default=5, ge=1, description="Tubelets with fewer boxes are dropped (tau_t in Le et al.)."
    )
    tracker_iou: float = Field(
        default=0.3,
        ge=0,
        le=1,
        description="The Siamese tracker stops when the IoU of its boxes on two consecutive "
        "frames is under this (tau_iou in Le et al.).",
    )


class TrainingSettings(_Section):
    steps: int = Field(
        default=300,
        ge=10,
        le=1_000_000,
        description="Optimiser steps each time the head or the detector is retrained.",
    )
    batch: int = Field(
        default=8,
        ge=1,
        le=1024,
        description='Images per step when `train` is "full". If memory runs out, gradients are '
        "accumulated over smaller batches.",
    )
    learning_rate: float = Field(
        default=0, ge=0, le=1, description='When `train` is "full". 0 is the detector\'s default.'
    )
    self_training_iterations: int = Field(
        default=3,
        ge=0,
        description="The most iterations of self-training. It stops early if labels converge.",
    )


class Settings(_Section):
    budget: Annotated[str, BeforeValidator(check_budget)] = Field(
        default="100%",
        description='The most frames to review in all: a share ("15%") or a count (200). '
        "Raise it to continue a session that has used it up.",
    )
    target: Annotated[float | Literal["auto"], BeforeValidator(check_target)] = Field(
        default=AUTO,
        description='"auto" ends the session when the estimated F1 is at least 0.95 and another '
        "round would cost more work than it saves. A number ends it when the lower bound on the F1 "
        "of the unreviewed labels reaches that. 0 is no target: the whole budget is used.",
    )
    strategy: Literal["adaptive", "even", "hierarchical", "iterative", "two-stage"] = Field(
        default="adaptive",
        description='How key frames are selected: "adaptive" picks the most uncertain; '
        '"even" spreads the budget evenly; "hierarchical" is the schedule of Le et al.; '
        '"iterative" and "two-stage" are the batch schedules of Adhikari and Huttunen.',
    )
    order: Literal["original", "shuffled", "sorted"] = Field(
        default="shuffled",
        description='The order of frames for "iterative" and "two-stage": "original", "shuffled", '
        'or "sorted" with the most detections first.',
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
        "needs a GPU to be practical.",
    )
    train_on: Literal["all", "newest"] = Field(
        default="all", description='Train on "all" reviewed frames, or on the "newest" round.'
    )
    tracker: Literal["features", "sam2"] = Field(
        default="features",
        description="What propagates corrections between frames: detections and cached "
        '"features", or also "sam2", which needs a GPU to be practical.',
    )
    tracker_model: str = Field(
        default="facebook/sam2.1-hiera-tiny",
        min_length=1,
        description='For "sam2": a Hugging Face name or a folder.',
    )
    editor: Annotated[str, BeforeValidator(check_editor)] = Field(
        default=ANY,
        description=f"The annotation tool that rounds are written for: {', '.join(EDITORS)}, or "
        '"any" for labelme, X-AnyLabeling, CVAT, makesense and FiftyOne at once.',
    )
    annotators: Annotated[tuple[str, ...], BeforeValidator(check_annotators)] = Field(
        default=(), description="Annotators' names. Each new round has a folder for each."
    )
    detected_as: tuple[Annotated[str, Field(pattern=".=.")], ...] = Field(
        default=(),
        description="Classes that the detector knows by another name, such as "
        '["player=person"]. For any other, that is learnt from the first corrections.',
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
        description="Frames are shrunk for the detector until their longer side has at most this "
        "many pixels. "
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
    frame_stride: int = Field(
        default=4,
        ge=1,
        le=64,
        description="In video, the detector runs on every Nth frame, and between those wherever "
        "objects come, go or move unevenly. The other frames' boxes are interpolated. 1 runs it on "
        "every frame.",
    )
    cache_limit: Annotated[str, BeforeValidator(check_size)] = Field(
        default="auto",
        description='Disk space for the feature cache, such as "50 GB". "auto" is 50 GB, '
        "or half the free disk if that is less. Frames that do not fit are scanned when needed.",
    )
    cluster: Annotated[str, BeforeValidator(check_cluster)] = Field(
        default="none",
        description='Distribute the work with Ray: "local" on this machine, "HOST:PORT" on a '
        'running cluster, or "auto" on the one that this machine is part of. "none" is off.',
    )
    device: str = Field(default="auto", description='"auto", "cpu", "cuda", "cuda:N" or "mps".')
    seed: int = Field(
        default=0, ge=0, lt=2**32, description="Seeds the training and the random frames."
    )
    auto_submit: float = Field(
        default=0,
        ge=0,
        description="Submit an edited request.json once it is unchanged for this many seconds, "
        "for editors that save only at the end. 0 is off.",
    )
    scan_interval: float = Field(
        default=2,
        gt=0,
        le=3600,
        description="Seconds between polls of the exchange folder, if it sends no file events.",
    )
    assistant: AssistantSettings = Field(
        default_factory=AssistantSettings, description="The Labeling Assistant of Le et al."
    )
    training: TrainingSettings = Field(
        default_factory=TrainingSettings, description="Training on the reviewed frames."
    )

    @field_validator("strategy", "order", "train", "train_on", "tracker", "device", mode="before")
    @classmethod
    def _lower_case(cls, choice: object) -> object:
        return choice.strip().lower() if isinstance(choice, str) else choice

    @field_validator("tiles")
    @classmethod
    def _no_tiles_with_full_training(cls, tiles: int, info: ValidationInfo) -> int:
        if tiles > 1 and info.data.get("train") == "full":
            raise ValueError("full training uses whole frames, so raise `max_side` instead")
        return tiles

    @property
    def cache_bytes(self) -> int | None:
        return None if self.cache_limit.lower() == "auto" else bytes_in(self.cache_limit)

    @property
    def target_f1(self) -> float | None:
        """The F1 that is to be proved, if any."""
        return None if isinstance(self.target, str) else self.target or None

    @property
    def labels_first(self) -> bool:
        """Whether the first request waits for every frame's labels, as in the papers."""
        is_sorted = self.strategy in BATCH_STRATEGIES and self.order == "sorted"
        return self.strategy == "hierarchical" or is_sorted

    def stride(self, is_video: bool) -> int:
        """Between the frames that are never skipped."""
        return self.frame_stride if is_video else 1

    def budget_frames(self, frames: int) -> int:
        return count_of(self.budget, frames)

    def batch_frames(self, frames: int) -> int | None:
        """The most frames in a round. None for the batch schedules, which have their own."""
        if self.batch_size != "auto":
            return count_of(self.batch_size, frames)
        people = max(1, len(self.annotators))
        return None if self.strategy in BATCH_STRATEGIES else ROUND_LIMIT * people

    def goal(self, frames: int) -> str:
        """The stopping rule, as a clause such as "after 30 frames"."""
        budget = f"after {counted(self.budget_frames(frames), 'frame')}"
        if not self.target:
            return budget
        target = f"when the lower bound on F1 reaches {self.target}"
        if self.target == AUTO:
            target = "when the labels are good and more frames would save no work"
        return f"{target}, or {budget}" if self.budget_frames(frames) < frames else target


def make_settings(options: dict[str, Any]) -> Settings:
    """From a new session's options. `order` implies the strategy "iterative". A `budget`, or one
    of the papers' schedules, implies no target."""
    if "order" in options:
        options = {"strategy": "iterative"} | options
    strategy = validate_settings(options, "Settings").strategy
    if "budget" in options or strategy in ("hierarchical", *BATCH_STRATEGIES):
        options = {"target": 0} | options
    return validate_settings(options, "Settings")


def validate_settings(values: dict[str, Any], where: str) -> Settings:
    """A setting that is left out has its default, whatever the others are."""
    try:
        return Settings.model_validate(values)
    except ValidationError as error:
        first = error.errors()[0]
        key = ".".join(map(str, first["loc"]))
        if first["type"] == "extra_forbidden":
            raise IsaError(f"{where}: `{key}` is not a setting. {_suggest(key)}") from error
        cause = first.get("ctx", {}).get("error", first["msg"])
        raise IsaError(f"{where}: `{key}` is wrong: {cause}. Correct it.") from error


def check_setting(name: str, text: str) -> Any:
    """Parses one setting that has a parser of its own, such as `budget`. Raises `ValueError`."""
    (parser,) = Settings.model_fields[name].metadata
    return parser.func(text)


def choices_of(name: str) -> tuple[str, ...]:
    return get_args(Settings.model_fields[name].annotation)


def _suggest(key: str) -> str:
    """Names the section too, because a line that is appended lands in the file's last one."""
    sections = dict.fromkeys(Settings.model_fields, "above the first [section]")
    for name, section in (("assistant", AssistantSettings), ("training", TrainingSettings)):
        sections |= dict.fromkeys(section.model_fields, f"under [{name}]")
    for near in get_close_matches(key.rpartition(".")[2].lower(), sections, 1):
        return f"If `{near}` is meant, it goes {sections[near]}."
    return "Check its spelling, or remove it."
