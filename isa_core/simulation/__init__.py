"""A simulated annotator, and what it costs to work with one."""
