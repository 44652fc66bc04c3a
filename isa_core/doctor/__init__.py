"""`isa doctor`: checking the install and a session, and rebuilding a damaged database."""
