"""The lender: its classifier, decisions, guarantees, records and monitoring."""
