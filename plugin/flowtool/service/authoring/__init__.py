"""Checking, composing, repairing and saving workflows."""
