"""Footage: finding clips and streaming their frames."""
