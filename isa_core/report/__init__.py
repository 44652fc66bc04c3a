"""`isa report`: a session on one HTML page."""
