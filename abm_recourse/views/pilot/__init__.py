"""A pilot's two pages, and the letters with which it begins."""
