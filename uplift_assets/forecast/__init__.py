"""Comparing forecast models."""
