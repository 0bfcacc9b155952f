"""Stages and their keys, and the records that hold their results."""
