"""The engine as a process: starting it, stopping it, and seeing what it does."""
