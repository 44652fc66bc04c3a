"""A session's settings, and the `isa.toml` that holds them."""

from isa_core.settings.file import read_settings, write_settings
from isa_core.settings.schema import (
    DEFAULT_MODEL,
    DEFAULT_TARGET,
    POSTER_STRATEGIES,
    ROUND_LIMIT,
    AssistantSettings,
    Settings,
    TrainingSettings,
    make_settings,
)

__all__ = [
    "DEFAULT_MODEL",
    "DEFAULT_TARGET",
    "POSTER_STRATEGIES",
    "ROUND_LIMIT",
    "AssistantSettings",
    "Settings",
    "TrainingSettings",
    "make_settings",
    "read_settings",
    "write_settings",
]
