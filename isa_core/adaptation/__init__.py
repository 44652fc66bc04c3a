"""The small head that retrains on cached features, and its fusion with the detector."""
