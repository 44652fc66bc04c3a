"""The session's database."""
