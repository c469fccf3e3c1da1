"""Pilots: how large one should be, what its log shows, and what is then believed."""
