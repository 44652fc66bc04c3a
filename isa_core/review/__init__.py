"""Requests out, corrections in."""
