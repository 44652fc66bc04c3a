"""The round, in this process or on Ray."""
