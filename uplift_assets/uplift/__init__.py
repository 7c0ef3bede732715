"""Evaluating uplift models on a trial."""
