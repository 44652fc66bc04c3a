"""`isa doctor`: checking the machine and a session, and rebuilding its database."""
