"""The labels so far, as data sets in the usual formats."""
