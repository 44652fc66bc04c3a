"""How good the unreviewed labels are, from frames drawn at random, and when to stop."""
