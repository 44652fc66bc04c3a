"""Carrying corrections from reviewed frames to the frames between them."""
