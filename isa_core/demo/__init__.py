"""A generated clip to try the whole loop on."""
