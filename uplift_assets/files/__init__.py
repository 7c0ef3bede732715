"""Plumbing for files: text in, whole files out."""
