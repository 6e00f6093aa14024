"""Runs and waits as a person looks through them."""
