"""Harmoniums, their training, and the networks built from them."""
