"""`isa-model.json`: the settings that go with a trained model."""

from pathlib import Path
from typing import Annotated, Self

from pydantic import BaseModel, Field, ValidationError, model_validator

from exchange.errors import IsaError
from isa_core.networks.names import CARD

FORMAT = 1


class _Versioned(BaseModel):
    format: int = FORMAT


class Card(_Versioned):
    classes: list[str] = Field(min_length=1)
    max_side: int = Field(ge=64, le=8192)
    tiles: int = Field(default=1, ge=1, le=8)
    trust: list[Annotated[float, Field(ge=0, le=1)]]
    """For each class, the share of the say that the detector has beside the heads."""
    thresholds: list[Annotated[float, Field(gt=0, lt=1)]]
    merit: list[Annotated[float, Field(ge=0, le=1)]]
    """For each class, the detector's F1 on the reviewed frames."""

    @model_validator(mode="after")
    def _has_one_of_each(self) -> Self:
        if not len(self.classes) == len(self.trust) == len(self.thresholds) == len(self.merit):
            raise ValueError("classes, trust, thresholds and merit differ in length")
        return self

    def write(self, folder: Path) -> None:
        (folder / CARD).write_text(self.model_dump_json(indent=2), encoding="utf-8")


def read_card(folder: Path) -> Card:
    path = folder / CARD
    try:
        text = path.read_text(encoding="utf-8-sig")
        if _Versioned.model_validate_json(text).format > FORMAT:
            raise IsaError(f"{path}: a newer isa wrote this model. Upgrade isa to use it.")
        return Card.model_validate_json(text)
    except UnicodeDecodeError as error:
        raise IsaError(f"{path}: not UTF-8. Save it as that, or export it again.") from error
    except ValidationError as error:
        first = error.errors()[0]
        cause = " ".join([*map(str, first["loc"]), first["msg"]])
        raise IsaError(f"{path}: {cause}. Correct it, or export the model again.") from error
