"""Bounds on a sum of rewards from logged actions and signals, whatever the hidden outcomes."""
