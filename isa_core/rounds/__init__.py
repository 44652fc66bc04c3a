"""One round: take in, train, label, choose, ask."""
