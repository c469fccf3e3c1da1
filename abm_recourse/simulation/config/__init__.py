"""Settings only: they are frozen, and do no work."""
