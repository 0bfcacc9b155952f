"""Data set readers and splits."""
