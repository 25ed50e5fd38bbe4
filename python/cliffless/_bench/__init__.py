"""Turns problem strings into PyTorch calls, and races the algorithms on them."""
