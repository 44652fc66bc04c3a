"""Pretrained detectors, the scan (their one pass over the footage), and the feature cache."""
