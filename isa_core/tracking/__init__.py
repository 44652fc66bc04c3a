"""The Labeling Assistant and the two trackers under it."""
