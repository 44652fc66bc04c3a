"""From the files that people hand in to answers in the database."""
