"""Reads what earlier releases stored as if this one had. Nothing on disk is rewritten, and no other code knows how."""
