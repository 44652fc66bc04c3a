"""The `isa` subcommands."""
