"""What is learnt each round: small heads on cached features, and their fusion with the detector."""
