"""Read-only views of a session, for front ends."""
