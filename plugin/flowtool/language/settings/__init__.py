"""The project's and the user's config files."""
