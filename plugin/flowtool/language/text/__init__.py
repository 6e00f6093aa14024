"""A file's text: YAML with its places, and the issues and repairs that point into it."""
