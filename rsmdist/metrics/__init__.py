"""Scores. All are fractions, and higher is better."""
