"""Making and undoing decisions. Each is one short transaction, and safe beside the engine."""
