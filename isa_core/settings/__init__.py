"""A session's settings, and the `isa.toml` that holds them."""

from isa_core.settings.file import read_settings, write_settings
from isa_core.settings.schema import (
    BATCH_STRATEGIES,
    DEFAULT_MODEL,
    ROUND_LIMIT,
    AssistantSettings,
    Settings,
    TrainingSettings,
    check_setting,
    choices_of,
    make_settings,
)
from isa_core.settings.values import AUTO

__all__ = [
    "AUTO",
    "BATCH_STRATEGIES",
    "DEFAULT_MODEL",
    "ROUND_LIMIT",
    "AssistantSettings",
    "Settings",
    "TrainingSettings",
    "check_setting",
    "choices_of",
    "make_settings",
    "read_settings",
    "write_settings",
]
