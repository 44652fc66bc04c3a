"""A session's settings, and the `isa.toml` that holds them."""

from isa_core.settings.file import read_settings, write_settings
from isa_core.settings.schema import (
    BATCH_STRATEGIES,
    DEFAULT_MODEL,
    DEFAULT_TARGET,
    ROUND_LIMIT,
    AssistantSettings,
    Settings,
    TrainingSettings,
    check_setting,
    choices_of,
    make_settings,
)

__all__ = [
    "BATCH_STRATEGIES",
    "DEFAULT_MODEL",
    "DEFAULT_TARGET",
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
