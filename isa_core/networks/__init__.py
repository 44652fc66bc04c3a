"""The detectors: finding their weights, running them, and what it takes to train each."""
