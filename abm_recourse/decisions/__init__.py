"""Choosing a policy: the search, the fresh runs that judge its winner, and what they say."""
