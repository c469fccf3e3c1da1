"""Advice, the ledger of requests, and whether what was promised came true."""
