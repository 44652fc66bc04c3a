"""The screen of one session, and its three pages."""
