"""The settings of a session, with their defaults and limits."""

from difflib import get_close_matches
from typing import Annotated, Any, Literal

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
DEFAULT_TARGET = 0.95
ROUND_LIMIT = 200
BATCH_STRATEGIES = ("iterative", "two-stage")


class _Section(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True, allow_inf_nan=False)

    @field_validator("*", mode="wrap")
    @classmethod
    def _is_no_switch(cls, value: object, validate: ValidatorFunctionWrapHandler) -> object:
        """`true` passes for the number 1."""
        valid = validate(value)
        if value is True:
            raise ValueError("it is no switch, so give a value in place of true")
        return valid


class AssistantSettings(_Section):
    score_threshold: float = Field(
        default=0.85,
        ge=1e-6,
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
        default=200,
        ge=10,
        le=1_000_000,
        description="Steps of a head or of the detector, each time it retrains.",
    )
    batch: int = Field(
        default=8,
        ge=1,
        le=1024,
        description='Images in a step, where `train` is "full". If memory runs out, fewer go '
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
        description="Submit an edited request.json after this many quiet seconds, for "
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

    @field_validator("strategy", "order", "train", "train_on", "tracker", "device", mode="before")
    @classmethod
    def _in_any_case(cls, choice: object) -> object:
        return choice.strip().lower() if isinstance(choice, str) else choice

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
        return None if self.cache_limit.lower() == "auto" else bytes_in(self.cache_limit)

    @property
    def labels_first(self) -> bool:
        """Whether the first request waits for every frame's labels, as in the papers."""
        is_sorted = self.strategy in BATCH_STRATEGIES and self.order == "sorted"
        return self.strategy == "hierarchical" or is_sorted

    def budget_frames(self, frames: int) -> int:
        return count_of(self.budget, frames)

    def batch_frames(self, frames: int) -> int | None:
        """The most in a round. None for the poster's strategies, which have sizes of their own."""
        if self.batch_size != "auto":
            return count_of(self.batch_size, frames)
        people = max(1, len(self.annotators))
        return None if self.strategy in BATCH_STRATEGIES else ROUND_LIMIT * people

    def goal(self, frames: int) -> str:
        """Goes on from "It ends"."""
        budget = f"after {counted(self.budget_frames(frames), 'frame')}"
        if not self.target:
            return budget
        target = f"when the lower bound on F1 reaches {self.target}"
        return f"{target}, or {budget}" if self.budget_frames(frames) < frames else target


def make_settings(options: dict[str, Any]) -> Settings:
    """From a new session's options, which imply others: `order` is of the poster's batches, a
    budget alone is used up, and the papers' schedules run to their end."""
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
