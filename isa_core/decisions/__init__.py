"""What people decide without a file: about a frame, a whole track or a conflict."""
