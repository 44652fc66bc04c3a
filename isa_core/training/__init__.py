"""Training heads or a whole detector on the labels, and combining them with the pretrained one."""
