"""`Session`, and everything else that front ends call."""
