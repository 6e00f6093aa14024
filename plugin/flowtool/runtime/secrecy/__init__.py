"""Secrets, and keeping them out of all that is shown."""
