"""Scoring labels against ground truth."""
