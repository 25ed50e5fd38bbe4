"""Whole models, raced against what a user would pick instead."""
