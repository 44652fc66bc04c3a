"""Benchmarks of human effort, self-training and speed. See docs/benchmarks.md."""
