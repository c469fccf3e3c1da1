"""Which features cause which, and populations drawn from equations."""
