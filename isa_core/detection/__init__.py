"""The scan: one pass of the pretrained detector, kept in the feature cache."""
