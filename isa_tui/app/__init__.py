"""The terminal app. It shows what `Session` reports, and calls nothing that a command cannot."""
