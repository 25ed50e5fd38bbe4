"""Runs whole graphs behind one call."""
