"""Starting, following, answering and reading runs."""
