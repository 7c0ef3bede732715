"""Sums that only the checks read."""
