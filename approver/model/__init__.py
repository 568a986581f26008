"""Frozen records and the normaliser, shared by every layer."""
