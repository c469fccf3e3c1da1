"""Guesses about a user's columns. They make drafts, flags and warnings, and never change a run."""
